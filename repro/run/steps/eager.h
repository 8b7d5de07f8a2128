#pragma once

#include <memory>
#include <vector>

#include "repro/run/steps/runtimes.h"

// Takes the step of repro/case/steps/eager.h. Deferred checks repeat each operator serially, in the
// order in which the engine accepted the operators, and compare each read with that.
namespace temper {

// The state of an eager tensor in serial execution. Only deferred checks change it.
struct SerialTensor {
  Tensor value;
  bool failed = false;        // Its operator fails serially, or an input of that operator has.
  bool seen_to_fail = false;  // A read gave an error, so every later read must give one too.
};

struct TensorHandle final : Handle {
  void Read(const StepContext& context) const override;

  EagerTensor tensor;
  std::shared_ptr<SerialTensor> serial;
  // The other outputs of the step's graph. A read checks them too.
  std::vector<std::shared_ptr<TensorHandle>> other_outputs;
};

// Makes sure that a new runtime can issue operators of `opset`.
void AddEagerMode(int opset, RuntimeHandle& runtime);

HandleOr Take(const StepContext& context, const EagerStep& step);

}  // namespace temper
