#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/memory/arena.h"
#include "runtime/plan/plan.h"

namespace temper {

// Memory that a caller offers for an output.
struct Destination {
  Tensor tensor;  // Absent if there is no offer.
  // If false, the output is written there if it has the tensor's type and device. If true, the
  // tensor is room that begins with an input, and only a kernel that appends to that input writes
  // there.
  bool follows_input = false;
};

// The values of one run of a plan. Each reader of a value has a slot of its own, so independent
// nodes may run at once without a lock, and a value is released when its last reader has run.
class Frame {
 public:
  // Takes the inputs in the graph's order, and an arena from `allocator`.
  static absl::StatusOr<Frame> Make(std::shared_ptr<const Plan> plan, std::vector<Tensor> inputs,
                                    Allocator& allocator);

  // Offers memory for an output of the graph, before any node has run.
  void Offer(size_t output, const Destination& destination);

  const Plan& plan() const { return *plan_; }
  // Launches planned node `index`, whose predecessors must have run, and hands its outputs to their
  // readers. On a GPU, runs with different numbers begin on different streams.
  absl::Status RunNode(int index, int64_t run_number, const Environment& environment);
  // Ends the run, and returns the outputs in the graph's order, each where it was computed. An
  // output may share its elements with an input, a constant or another output.
  std::vector<Tensor> TakeOutputs();

 private:
  Frame(std::shared_ptr<const Plan> plan, Arena arena);

  // Puts a value into the slots of all its readers.
  void Deliver(ValueId id, Tensor tensor);

  std::shared_ptr<const Plan> plan_;
  Arena arena_;
  std::vector<Tensor> slots_;
  std::vector<Buffer>
      rooms_;  // For each slot, what an appending kernel may write there. May be empty.
};

}  // namespace temper
