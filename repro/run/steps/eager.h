#pragma once

#include <memory>
#include <vector>

#include "repro/run/steps/runtimes.h"

// Takes the steps of repro/case/steps/eager.h. Deferred checks repeat each operator serially, in
// the order in which the engine accepted the operators, and compare each read with that.
namespace temper {

// The state of an eager tensor in serial execution. Only deferred checks change it.
struct SerialTensor {
  Tensor value;
  bool failed = false;            // Its operator fails serially, or an input of that operator has.
  bool seen_to_fail = false;      // A read gave an error, so every later read must give one too.
  bool may_be_cancelled = false;  // A step has canceled an operator that it depends on.
  // An operator that it depends on took its shape from a tensor that steps update.
  bool may_be_aborted = false;
  bool is_unknown = false;  // It depends on a snapshot that was taken during an update.
  int writes = 0;           // An upload counts as one.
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
// Makes sure that a new runtime has its `small_eager`, if `step` needs that.
void AddSmallEagerMode(const Step& step, RuntimeHandle& runtime);

HandleOr Take(const StepContext& context, const EagerStep& step);
HandleOr Take(const StepContext& context, const UploadStep& step);
HandleOr Take(const StepContext& context, const UpdateStep& step);
HandleOr Take(const StepContext& context, const FillShapeStep& step);
HandleOr Take(const StepContext& context, const SnapshotStep& step);
HandleOr Take(const StepContext& context, const FetchStep& step);

}  // namespace temper
