#include "kernels/fusions/value_queries.h"

#include "kernels/common/shapes.h"
#include "runtime/op/resolve.h"
#include "runtime/passes/shape_trace.h"
#include "runtime/tensor/convert.h"

namespace temper {

bool ValueQueries::HasSize(ValueId value, int axis, int64_t size) const {
  axis = Normalized(value, axis);
  if (environment_.trace != nullptr)
    environment_.trace->NoteComparison(graph_, {value, axis}, size);
  return Traced(value).dim(axis) == size;
}

bool ValueQueries::SameSize(ValueId a, int axis_a, ValueId b, int axis_b) const {
  const ShapeTrace::Axis left = {a, Normalized(a, axis_a)}, right = {b, Normalized(b, axis_b)};
  if (environment_.trace != nullptr) environment_.trace->NoteComparison(graph_, left, right);
  return Traced(a).dim(left.axis) == Traced(b).dim(right.axis);
}

bool ValueQueries::SameType(ValueId a, ValueId b) const {
  if (DTypeOf(a) != DTypeOf(b) || RankOf(a) != RankOf(b)) return false;
  for (int axis = 0; axis < RankOf(a); ++axis) {
    if (!SameSize(a, axis, b, axis)) return false;
  }
  return true;
}

bool ValueQueries::IsEmpty(ValueId value) const {
  for (int axis = 0; axis < RankOf(value); ++axis) {
    if (HasSize(value, axis, 0)) return true;
  }
  return false;
}

bool ValueQueries::IsAllOnes(ValueId value, int except_last) const {
  // The last axes are the likeliest to be above 1 for all shapes.
  for (int axis = RankOf(value) - except_last; axis-- > 0;) {
    if (!HasSize(value, axis, 1)) return false;
  }
  return true;
}

bool ValueQueries::IsScalar(ValueId value) const {
  return graph_.values[value].constant.present() &&
         (DTypeOf(value) == DType::kFloat32 || DTypeOf(value) == DType::kFloat16) &&
         IsAllOnes(value);
}

bool ValueQueries::IsFixed(ValueId value) const {
  return graph_.values[value].is_constant() &&
         (environment_.trace == nullptr || !environment_.trace->ElementsVary(value));
}

std::optional<float> ValueQueries::FixedScalar(ValueId value) const {
  return IsFixed(value) && IsScalar(value) ? std::optional(ValueOfScalar(value)) : std::nullopt;
}

int64_t ValueQueries::SizeOf(ValueId value, int axis) const {
  const int64_t size = Traced(value).dim(Normalized(value, axis));
  HasSize(value, axis, size);
  return size;
}

float ValueQueries::ValueOfScalar(ValueId value) const {
  if (environment_.trace != nullptr) environment_.trace->PinElements(value);
  return static_cast<float>(ToDoubles(graph_.values[value].constant)[0]);
}

std::optional<Dims> ValueQueries::IntsOf(const Node& node, std::string_view attribute,
                                         size_t input) const {
  if (environment_.trace != nullptr) environment_.trace->PinElements(node.input(input));
  return IntList(ContextOf(graph_, node), attribute, input).value();
}

std::any ValueQueries::UntypedParamsOf(const Node& node) const {
  return ResolvedParams(graph_, node, environment_.registry);
}

}  // namespace temper
