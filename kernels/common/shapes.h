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

// NumPy's broadcasting.
absl::StatusOr<Dims> Broadcast(DimSpan a, DimSpan b);
bool BroadcastsTo(DimSpan dims, DimSpan target);
// `dims` with ones in front, up to `rank`.
Dims WithRank(DimSpan dims, size_t rank);
// The strides that read a dense tensor of `dims` as if it had a larger shape of `rank` axes.
Dims BroadcastStrides(DimSpan dims, size_t rank);

// The result of an operator with one output.
absl::StatusOr<Resolved> OneOutput(DType dtype, Dims dims, std::any params = {});

}  // namespace temper
