#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/op/op_def.h"

// Checks and shape rules for an operator's `resolve`. A function that fails returns InvalidArgument
// unless it says otherwise, with a message for the model's author in which `what` names the
// operand. None keeps a reference to its arguments, and any thread may call them.
namespace temper {

// Returns `axis` in [0, rank), where a negative axis counts from the end. Fails if it is out of
// range.
absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank);

// Returns, for each of `rank` axes, whether `axes` lists it. Fails if an axis is out of range or is
// listed twice.
absl::StatusOr<std::vector<bool>> AxisMask(DimSpan axes, int rank);

// Returns a list of integers that older opsets give as `attribute` and newer ones as `input`, or
// nothing if the node has neither. The input must have Role::kShape. Fails if its rank is above 1.
absl::StatusOr<std::optional<Dims>> IntList(const NodeContext& context, std::string_view attribute,
                                            size_t input);

// Each of these fails unless `type` has the given property.
absl::Status RequireRank(const TensorType& type, std::string_view what, int min_rank,
                         int max_rank = kMaxRank);
absl::Status RequireDims(const TensorType& type, std::string_view what, const Dims& dims);

absl::Status RequireDType(const TensorType& type, std::string_view what, DType dtype);
absl::Status RequireOneElement(const TensorType& type, std::string_view what);

// Returns the only element of `input`, truncated if it is a float. The input must be present and
// have Role::kShape. Fails if it has more or fewer elements.
absl::StatusOr<int64_t> IntScalar(const NodeContext& context, std::string_view what, size_t input);
// Returns the axes that the attribute "axes" or `input` lists, normalized and in their given order,
// or all axes if the node has neither. Fails as IntList and AxisMask do.
absl::StatusOr<std::vector<int>> AxesOrAll(const NodeContext& context, size_t input, int rank);
// Returns the index in `choices` of a string attribute's value, or 0 if the node lacks the
// attribute. Fails for any other value.
absl::StatusOr<int> Choice(const NodeContext& context, std::string_view attribute,
                           std::initializer_list<std::string_view> choices);
// Returns the element type whose ONNX number is in `attribute`, or `fallback` if the node lacks the
// attribute. Returns Unimplemented for a type that Temper does not have.
absl::StatusOr<DType> DTypeAttribute(const NodeContext& context, std::string_view attribute,
                                     DType fallback);

// Returns the shape to which `a` and `b` broadcast by NumPy's rules. Fails if there is none.
absl::StatusOr<Dims> Broadcast(DimSpan a, DimSpan b);
// Returns `dims` with ones in front, up to `rank` axes. `rank` must be at least that of `dims`.
Dims WithRank(DimSpan dims, size_t rank);
// Returns the strides, in elements, that read a dense tensor of `dims` as if it were broadcast to
// `rank` axes. They are 0 on the axes that it lacks or on which it has size 1.
Dims BroadcastStrides(DimSpan dims, size_t rank);

// Returns the result of `resolve` for an operator with one output. Kernels read `params` through
// `request.params<T>()`. Fails as TensorType::Make does, for a negative size or a tensor that is
// too large.
absl::StatusOr<Resolved> OneOutput(DType dtype, Dims dims, std::any params = {});

}  // namespace temper
