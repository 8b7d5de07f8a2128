#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/memory/arena.h"
#include "runtime/plan/plan.h"

namespace temper {

// The values of one run of a plan. Each reader of a value has a slot of its own, so independent
// nodes may run at once without a lock, and a value is released when its last reader has run.
class Frame {
 public:
  // Takes the inputs in the graph's order, and an arena from `allocator`.
  static absl::StatusOr<Frame> Make(std::shared_ptr<const Plan> plan, std::vector<Tensor> inputs,
                                    Allocator& allocator);

  const Plan& plan() const { return *plan_; }
  // Launches planned node `index`, whose predecessors must have run, and hands its outputs to their
  // readers. On a GPU, runs with different numbers begin on different streams.
  absl::Status RunNode(int index, int64_t run_number, const Environment& environment);
  // Ends the run, and returns the outputs in the graph's order. An output may share its elements
  // with an input, a constant or another output.
  std::vector<Tensor> TakeOutputs();

 private:
  Frame(std::shared_ptr<const Plan> plan, Arena arena);

  // Puts a value into the slots of all its readers.
  void Deliver(ValueId id, Tensor tensor);

  std::shared_ptr<const Plan> plan_;
  Arena arena_;
  std::vector<Tensor> slots_;
};

}  // namespace temper
