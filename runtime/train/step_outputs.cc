#include "runtime/train/step_outputs.h"

#include <algorithm>
#include <utility>

#include "runtime/train/update_rules.h"

namespace temper {

absl::StatusOr<Gradient> GradientOf(const StepGraph::Weight& role, const TensorType& type,
                                    const std::vector<Tensor>& outputs) {
  Gradient gradient{outputs[role.gradient]};
  if (role.rows != StepGraph::kNoOutput) {
    Dims dims = type.dims();
    dims[0] = outputs[role.rows].elements();
    ABSL_ASSIGN_OR_RETURN(const Tensor rows, outputs[role.rows].ToHost());
    ABSL_ASSIGN_OR_RETURN(gradient.rows, rows.View({dims[0]}));
    ABSL_ASSIGN_OR_RETURN(gradient.values, gradient.values.View(std::move(dims)));
  }
  ABSL_RETURN_IF_ERROR(Optimizer::Check(type, gradient));
  return gradient;
}

absl::StatusOr<size_t> PutAmongOutputs(const Update& update, const StepGraph::Weight& role,
                                       const TensorType& type, std::vector<Tensor>& outputs) {
  const auto put = [&](int index, const Tensor& tensor) {
    outputs.resize(std::max<size_t>(outputs.size(), index + 1));
    outputs[index] = tensor;
  };
  size_t used = 0;
  if (role.assigned != StepGraph::kNoOutput) {
    const auto value = update.assigned.find(role.name);
    if (value == update.assigned.end() || !value->second.present())
      return Invalid("the update does not assign it");
    put(role.assigned, value->second);
    ++used;
  }
  if (role.gradient == StepGraph::kNoOutput) return used;
  const auto found = update.gradients.find(role.name);
  if (found == update.gradients.end()) return Invalid("the update has no gradient for it");
  const Gradient& gradient = found->second;
  ABSL_RETURN_IF_ERROR(Optimizer::Check(type, gradient));
  if (gradient.rows.present() != (role.rows != StepGraph::kNoOutput))
    return Invalid("its gradient must be ", gradient.rows.present() ? "dense" : "sparse");
  put(role.gradient, gradient.values);
  if (gradient.rows.present()) put(role.rows, gradient.rows);
  return used + 1;
}

}  // namespace temper
