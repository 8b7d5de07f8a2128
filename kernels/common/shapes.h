#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/op/op_def.h"

// Shape rules that several operators share.
namespace temper {

// Counts a negative axis from the end.
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);

// Marks the listed axes. A repeated axis is an error.
absl::StatusOr<std::vector<bool>> AxisMask(DimSpan axes, int rank);

// A list that older opsets give as an attribute and newer ones as an input with Role::kShape.
absl::StatusOr<std::optional<Dims>> IntList(const NodeContext& context, std::string_view attribute,
                                            size_t input);

absl::Status RequireRank(const TensorType& type, std::string_view what, int min_rank,
                         int max_rank = kMaxRank);
absl::Status RequireDims(const TensorType& type, std::string_view what, const Dims& dims);

absl::Status RequireDType(const TensorType& type, std::string_view what, DType dtype);
absl::Status RequireOneElement(const TensorType& type, std::string_view what);

// The one element of an input whose elements are known.
absl::StatusOr<int64_t> IntScalar(const NodeContext& context, std::string_view what, size_t input);
// The axes in the attribute "axes" or in `input`, in their order, or else all of them.
absl::StatusOr<std::vector<int>> AxesOrAll(const NodeContext& context, size_t input, int rank);
// Which of `choices` a string attribute is. The first is its default.
absl::StatusOr<int> Choice(const NodeContext& context, std::string_view attribute,
                           std::initializer_list<std::string_view> choices);
absl::StatusOr<DType> DTypeAttribute(const NodeContext& context, std::string_view attribute,
                                     DType fallback);

// NumPy's broadcasting.
absl::StatusOr<Dims> Broadcast(DimSpan a, DimSpan b);
// `dims` with ones in front, up to `rank`.
Dims WithRank(DimSpan dims, size_t rank);
// The strides that read a dense tensor of `dims` as if it had a larger shape of `rank` axes.
Dims BroadcastStrides(DimSpan dims, size_t rank);

// The result of an operator with one output.
absl::StatusOr<Resolved> OneOutput(DType dtype, Dims dims, std::any params = {});

}  // namespace temper
