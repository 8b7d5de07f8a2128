#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/plan/plan.h"

namespace temper {

// The values of one run of a plan. Each reader of a value has a slot of its own, so steps that do
// not depend on each other may run at once, and a value is freed when its last reader has run.
class Frame {
 public:
  // Takes the inputs in the graph's order.
  Frame(std::shared_ptr<const Plan> plan, std::vector<Tensor> inputs);

  const Plan& plan() const { return *plan_; }
  absl::Status RunStep(int index, const Environment& environment);
  // In the graph's order. One may share its elements with an input, a constant or another output.
  std::vector<Tensor> TakeOutputs();

 private:
  void Deliver(ValueId id, Tensor tensor);

  const std::shared_ptr<const Plan> plan_;
  std::vector<Tensor> slots_;
};

}  // namespace temper
