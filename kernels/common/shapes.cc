#include "kernels/common/shapes.h"

#include <algorithm>
#include <utility>

#include "runtime/tensor/convert.h"

namespace temper {

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    return Invalid("axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<std::vector<bool>> AxisMask(DimSpan axes, int rank) {
  std::vector<bool> mask(rank);
  for (const int64_t given : axes) {
    ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, rank));
    if (mask[axis]) return Invalid("axis ", given, " is listed twice");
    mask[axis] = true;
  }
  return mask;
}

absl::StatusOr<std::optional<Dims>> IntList(const NodeContext& context, std::string_view attribute,
                                            size_t input) {
  if (context.has_input(input)) {
    ABSL_RETURN_IF_ERROR(RequireRank(context.type(input), attribute, 0, 1));
    return ToInt64s(*context.constant(input));
  }
  if (context.has_attribute(attribute)) return context.Get<Dims>(attribute);
  return std::nullopt;
}

absl::Status RequireRank(const TensorType& type, std::string_view what, int min_rank,
                         int max_rank) {
  if (type.rank() < min_rank)
    return Invalid(what, " is ", type.ToString(), "; expected rank ", min_rank,
                   min_rank == max_rank ? "" : " or more");
  if (type.rank() > max_rank)
    return Invalid(what, " is ", type.ToString(), "; expected rank ", max_rank,
                   min_rank == max_rank ? "" : " or less");
  return absl::OkStatus();
}

absl::Status RequireDims(const TensorType& type, std::string_view what, const Dims& dims) {
  if (type.dims() != dims)
    return Invalid(what, " is ", type.ToString(), "; expected shape ", ToString(dims));
  return absl::OkStatus();
}

absl::StatusOr<Dims> Broadcast(DimSpan a, DimSpan b) {
  const size_t rank = std::max(a.size(), b.size());
  Dims result = WithRank(a, rank);
  const Dims other = WithRank(b, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis])
      return Invalid("shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
  }
  return result;
}

bool BroadcastsTo(DimSpan dims, DimSpan target) {
  return dims.size() <= target.size() &&
         std::ranges::equal(dims, target.last(dims.size()),
                            [](int64_t from, int64_t to) { return from == 1 || from == to; });
}

Dims WithRank(DimSpan dims, size_t rank) {
  Dims padded(rank - dims.size(), 1);
  padded.insert(padded.end(), dims.begin(), dims.end());
  return padded;
}

Dims BroadcastStrides(DimSpan dims, size_t rank) {
  const Dims padded = WithRank(dims, rank);
  Dims strides = RowMajorStrides(padded);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (padded[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

absl::StatusOr<Resolved> OneOutput(DType dtype, Dims dims, std::any params) {
  ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::Make(dtype, std::move(dims)));
  return Resolved{{std::move(type)}, std::move(params)};
}

}  // namespace temper
