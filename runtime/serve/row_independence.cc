#include "runtime/serve/row_independence.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/graph/structure.h"
#include "runtime/op/random_keys.h"
#include "runtime/passes/passes.h"
#include "runtime/serve/row_rules.h"

namespace temper {
namespace {

// Walks the graph that is folded for one request beside the one that is folded for a stack.
class RowTracer {
 public:
  RowTracer(const Graph& alone, const Graph& stacked, int64_t alone_rows, int64_t stacked_rows,
            const Registry& registry)
      : alone_(alone),
        stacked_(stacked),
        alone_rows_(alone_rows),
        stacked_rows_(stacked_rows),
        registry_(registry),
        traced_(stacked.values.size()) {}

  // The first `request_inputs` inputs are those that a request gives.
  absl::Status Trace(size_t request_inputs) {
    for (size_t i = 0; i < stacked_.inputs.size(); ++i) {
      traced_[stacked_.inputs[i].value] =
          Traced{alone_.inputs[i].value, i < request_inputs ? 0 : RowOperand::kShared};
    }
    if (alone_.nodes.size() != stacked_.nodes.size())
      return Invalid("its nodes depend on the number of rows");
    for (size_t i = 0; i < stacked_.nodes.size(); ++i) {
      if (!KeepsRowsApart(alone_.nodes[i], stacked_.nodes[i]))
        return Invalid(stacked_.Describe(stacked_.nodes[i]), " may mix the rows of requests");
    }
    for (size_t i = 0; i < stacked_.outputs.size(); ++i) {
      if (AxisOf(alone_.outputs[i].value, stacked_.outputs[i].value) != 0)
        return Invalid("the first axis of output '", stacked_.outputs[i].name,
                       "' does not follow that of the inputs");
    }
    return absl::OkStatus();
  }

 private:
  struct Traced {
    ValueId alone;  // The same value in the other graph.
    int axis;       // As in RowOperand.
  };

  // Returns the one axis that grows as the rows do, or what RowOperand has for a value without.
  int GrowingAxis(const std::optional<TensorType>& alone,
                  const std::optional<TensorType>& stacked) const {
    if (!alone || !stacked || !alone->is_numeric() || alone->rank() != stacked->rank() ||
        alone->dtype() != stacked->dtype())
      return RowOperand::kVaries;
    int found = RowOperand::kShared;
    for (int axis = 0; axis < alone->rank(); ++axis) {
      if (alone->dim(axis) == stacked->dim(axis)) continue;
      if (found != RowOperand::kShared || alone->empty() || alone->dim(axis) % alone_rows_ != 0 ||
          alone->dim(axis) / alone_rows_ * stacked_rows_ != stacked->dim(axis))
        return RowOperand::kVaries;
      found = axis;
    }
    return found;
  }

  // A constant that grows, such as a mask of ones, counts as rows if all its rows are equal.
  bool HasEqualRows(const Tensor& alone, const Tensor& stacked, int axis) const {
    const int64_t outer = alone.type().Extent(0, axis);
    const size_t row_bytes = alone.bytes().size() / outer / alone_rows_;
    for (int64_t block = 0; block < outer; ++block) {
      const auto row_of = [&](const Tensor& tensor, int64_t rows, int64_t row) {
        return AsText(tensor.bytes().subspan((block * rows + row) * row_bytes, row_bytes));
      };
      const std::string_view first = row_of(alone, alone_rows_, 0);
      for (int64_t row = 0; row < stacked_rows_; ++row) {
        if (row_of(stacked, stacked_rows_, row) != first ||
            row_of(alone, alone_rows_, row % alone_rows_) != first)
          return false;
      }
    }
    return true;
  }

  int AxisOf(ValueId alone_id, ValueId stacked_id) const {
    if (const std::optional<Traced>& traced = traced_[stacked_id])
      return traced->alone == alone_id ? traced->axis : RowOperand::kVaries;
    const Tensor& alone = alone_.values[alone_id].constant;
    const Tensor& stacked = stacked_.values[stacked_id].constant;
    if (!alone.present() || !stacked.present()) return RowOperand::kVaries;
    if (alone == stacked) return RowOperand::kShared;
    const int axis = GrowingAxis(alone.type(), stacked.type());
    return axis >= 0 && HasEqualRows(alone, stacked, axis) ? axis : RowOperand::kVaries;
  }

  RowOperand OperandOf(ValueId id, int axis) const {
    const Value& value = stacked_.values[id];
    return {value.type ? &*value.type : nullptr,
            value.constant.present() ? &value.constant : nullptr, axis};
  }

  // Also traces the node's outputs.
  bool KeepsRowsApart(const Node& alone, const Node& node) {
    if (alone.op != node.op || alone.inputs.size() != node.inputs.size() ||
        alone.outputs.size() != node.outputs.size() || IsRandom(node, registry_) ||
        Fingerprint(alone.attributes) != Fingerprint(node.attributes))
      return false;
    const OpDef& def = *registry_.FindOp(node.op);
    RowNode traced{.node = node, .opset = stacked_.opset};
    bool is_shared = true;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      RowOperand& input = traced.inputs.emplace_back();
      if ((node.inputs[i] == kNoValue) != (alone.inputs[i] == kNoValue)) return false;
      if (node.inputs[i] == kNoValue) continue;
      input = OperandOf(node.inputs[i], AxisOf(alone.inputs[i], node.inputs[i]));
      if (def.RoleOf(i) == Role::kTypeOnly) input.axis = RowOperand::kShared;
      if (input.type == nullptr ||
          (input.axis == RowOperand::kVaries && def.RoleOf(i) != Role::kShape))
        return false;
      is_shared = is_shared && input.axis == RowOperand::kShared;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      if ((id == kNoValue) != (alone.outputs[i] == kNoValue)) return false;
      if (id == kNoValue) continue;
      const int axis = GrowingAxis(alone_.values[alone.outputs[i]].type, stacked_.values[id].type);
      if (is_shared ? axis != RowOperand::kShared : axis < 0) return false;
      traced_[id] = Traced{alone.outputs[i], axis};
      traced.outputs.push_back(OperandOf(id, axis));
    }
    return is_shared || WorksRowByRow(traced);
  }

  const Graph& alone_;
  const Graph& stacked_;
  const int64_t alone_rows_;
  const int64_t stacked_rows_;
  const Registry& registry_;
  std::vector<std::optional<Traced>> traced_;  // By the id in `stacked_`. Constants have none.
};

absl::StatusOr<Graph> FoldedForRows(Graph model, std::span<const TensorType> request, int64_t rows,
                                    const Environment& environment) {
  for (size_t i = 0; i < request.size(); ++i) {
    Dims dims = request[i].dims();
    dims[0] = rows;
    ABSL_ASSIGN_OR_RETURN(model.values[model.inputs[i].value].type,
                          TensorType::Make(request[i].dtype(), std::move(dims)));
  }
  ABSL_RETURN_IF_ERROR(FoldConstants(model, environment));
  return model;
}

}  // namespace

absl::StatusOr<Graph> WithoutLargeWeights(Graph model, const Environment& environment) {
  ABSL_RETURN_IF_ERROR(SortNodes(model));
  model.optional_inputs.clear();
  model.metadata = nullptr;
  for (ValueId id = 0; id < std::ssize(model.values); ++id) {
    Value& value = model.values[id];
    value = {.name = std::move(value.name), .constant = std::move(value.constant)};
    if (!value.constant.present()) continue;
    value.type = value.constant.type();
    if (value.constant.elements() <= environment.tuning.first_fold_elements) continue;
    model.inputs.push_back({value.name, id, DeclaredType::Exactly(*value.type)});
    value.constant = Tensor();
  }
  return model;
}

absl::Status CheckRowsAreIndependent(const Graph& model, std::span<const TensorType> request,
                                     int64_t stacked_rows, const Environment& environment) {
  const int64_t rows = request[0].dim(0);
  ABSL_ASSIGN_OR_RETURN(const Graph alone, FoldedForRows(model, request, rows, environment));
  ABSL_ASSIGN_OR_RETURN(const Graph stacked,
                        FoldedForRows(model, request, stacked_rows, environment));
  return RowTracer(alone, stacked, rows, stacked_rows, environment.registry).Trace(request.size());
}

}  // namespace temper
