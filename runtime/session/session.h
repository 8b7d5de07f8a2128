#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/session/inputs.h"
#include "runtime/session/runtime.h"

namespace temper {

class PlanCache;
struct Plan;
struct PlanKey;

struct SessionOptions {
  KernelTier kernels = KernelTier::kTuned;
  // How many plans to keep for inputs whose shapes bind at run time. Each has its own copy of the
  // weights that its kernels pack.
  size_t max_plans = 16;
};

// A compiled graph. Thread-safe.
class Session {
 public:
  // Validates and optimises the graph. If every input has a fixed shape, it prepares the kernels
  // too; otherwise the first run with each set of shapes does.
  static absl::StatusOr<std::shared_ptr<Session>> Compile(std::shared_ptr<Runtime> runtime,
                                                          Graph graph, SessionOptions options = {});
  ~Session();

  // Returns the outputs in the graph's order. They are the caller's own: none shares its elements
  // with an input, a weight or another output.
  absl::StatusOr<std::vector<Tensor>> Run(const TensorMap& inputs) const;

  std::span<const Port> inputs() const { return inputs_; }
  std::span<const Port> outputs() const { return outputs_; }

 private:
  Session(std::shared_ptr<Runtime> runtime, const Graph& graph, SessionOptions options);

  // Finds or builds the plan of `graph` for these inputs. `key` names the plans that led here, and
  // is extended to name this one.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(const Graph& graph,
                                                      std::span<const Tensor> inputs,
                                                      const std::vector<bool>& decides_shape,
                                                      PlanKey& key) const;

  const std::shared_ptr<Runtime> runtime_;
  const SessionOptions options_;
  const std::vector<Port> inputs_;
  const std::vector<Port> outputs_;
  const std::unique_ptr<PlanCache> plans_;
  // One of these two is set.
  std::shared_ptr<const Plan> fixed_plan_;
  Graph symbolic_graph_;
};

}  // namespace temper
