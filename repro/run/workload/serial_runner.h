#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "repro/run/case_data.h"
#include "runtime/session/session.h"
#include "runtime/train/trainer.h"

namespace temper {

// Gives the results that a workload must match bit for bit: those of the same kernels and the same
// division of loops, on one thread, with no fault, no pool and no memory plan. Use it while
// Unobserved.
class SerialRunner {
 public:
  SerialRunner(std::shared_ptr<const Registry> registry, const Case& c)
      : registry_(std::move(registry)), data_(c, no_results_) {}

  absl::StatusOr<std::shared_ptr<Session>> Compile(const CaseGraph& source,
                                                   const CaseRuntime& settings);
  // As a graph of its own, with no constant input. An absent input is left out.
  absl::StatusOr<std::vector<Tensor>> RunNode(const Node& node, int opset,
                                              std::span<const Tensor> inputs,
                                              const CaseRuntime& settings);

  // The one that `step` makes, before any checkpoint. It is good until the next call for that step.
  absl::StatusOr<std::shared_ptr<Trainer>> NewTrainer(const Step& step, const CaseGraph& source,
                                                      const CaseRuntime& settings);

  static bool ComputeAlike(const CaseRuntime& a, const CaseRuntime& b) {
    return SetupOf(a) == SetupOf(b) && a.kernels == b.kernels;
  }

 private:
  // What the bits may depend on. The workspace limit chooses among cuDNN's algorithms.
  using Setup = std::tuple<int64_t, Device, size_t>;
  static Setup SetupOf(const CaseRuntime& settings) {
    return {settings.threads, settings.device,
            settings.device == Device::kCpu ? 0 : settings.workspace_limit()};
  }

  absl::StatusOr<std::shared_ptr<Runtime>> RuntimeFor(const CaseRuntime& settings);
  absl::StatusOr<std::shared_ptr<Session>> Compile(Graph graph, const CaseRuntime& settings);

  const std::shared_ptr<const Registry> registry_;
  const ByName<TensorMap> no_results_;
  const CaseData data_;
  std::map<Setup, std::shared_ptr<Runtime>> runtimes_;
  std::map<std::tuple<const CaseGraph*, Setup, KernelTier>, std::shared_ptr<Session>> sessions_;
  std::map<std::tuple<std::string, Setup, KernelTier>, std::shared_ptr<Session>> node_sessions_;
  std::map<const Step*, std::pair<std::shared_ptr<Trainer>, Checkpoint>> trainers_;
};

inline TrainerOptions TrainerOptionsOf(const Step& step, const CaseRuntime& settings) {
  return {.optimizer = step.training.optimizer,
          .seed = static_cast<uint64_t>(step.seed),
          .kernels = settings.kernels};
}

// `what` names the tensor in the finding.
std::optional<Finding> CheckSameBits(std::string_view signature, std::string_view what,
                                     const Tensor& expected, const Tensor& actual);

}  // namespace temper
