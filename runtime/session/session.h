#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/session/inputs.h"
#include "runtime/session/runtime.h"

namespace temper {

class Executable;
class OptionalInputCompiler;

struct SessionOptions {
  KernelTier kernels = KernelTier::kTuned;
  // How many plans to keep for inputs whose shapes bind at run time, and how many sets of given
  // optional inputs to keep them for. Each plan has its own copy of the weights that its kernels
  // pack.
  size_t max_plans = 16;
};

// A compiled graph. Thread-safe. Dropping it leaves its runs to finish.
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
  // The same without waiting, unless the engine is inline. The inputs' elements must not change
  // until the future is ready.
  Future<std::vector<Tensor>> Submit(const TensorMap& inputs) const;

  // Refuses later runs and cancels those in flight, without waiting. The weights are freed when
  // those have ended.
  void Close();

  // The inputs that every run must give.
  std::span<const Port> inputs() const { return inputs_; }
  // The inputs that have an initializer, which a run may give too. The first run with each set of
  // them compiles the graph again, so a session that has any keeps the weights in their plain form.
  std::span<const Port> optional_inputs() const { return optional_inputs_; }
  std::span<const Port> outputs() const { return outputs_; }

 private:
  struct Arguments;

  Session(std::shared_ptr<Runtime> runtime, const Graph& graph);

  absl::StatusOr<std::shared_ptr<const Executable>> Acquire() const;
  absl::StatusOr<Arguments> Bind(const TensorMap& inputs) const;

  const std::shared_ptr<Runtime> runtime_;
  const std::vector<Port> inputs_;
  const std::vector<Port> optional_inputs_;
  const std::vector<Port> outputs_;
  const std::shared_ptr<JobGroup> runs_ = std::make_shared<JobGroup>("the session");
  const std::unique_ptr<Monitor> monitor_;
  std::shared_ptr<const Executable> executable_ ABSL_GUARDED_BY(*monitor_);  // Null once closed.
  // Null too if there is no optional input.
  std::shared_ptr<const OptionalInputCompiler> compiler_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
