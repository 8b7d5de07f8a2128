#include "kernels/ops/matmul/einsum.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "kernels/common/shapes.h"
#include "runtime/op/registry.h"

// Einsum. Its equation is parsed into strides over one iteration space; see EinsumParams.
namespace temper {
namespace {

// A label is a letter. The axes of an ellipsis get negative numbers, which count them from the
// right.
using Labels = std::vector<int>;

// Returns the label of each axis of `term`, in which "..." stands for `ellipsis` axes.
absl::StatusOr<Labels> LabelsOf(std::string_view term, int64_t ellipsis) {
  const std::pair<std::string_view, std::string_view> halves =
      absl::StrSplit(term, absl::MaxSplits("...", 1));
  Labels labels(halves.first.begin(), halves.first.end());
  labels.insert(labels.end(), halves.second.begin(), halves.second.end());
  if (!std::ranges::all_of(labels, [](int label) { return absl::ascii_isalpha(label); }))
    return Invalid("the term '", term, "' has more than letters and one '...'");
  for (int i = 1; labels.size() - i + 1 < term.size() && i <= ellipsis; ++i)
    labels.insert(labels.begin() + std::ssize(halves.first), -i);
  return labels;
}

struct LabelUse {
  int64_t extent = 1;
  int count = 0;
};
using Space = std::map<int, LabelUse>;

absl::StatusOr<Labels> AddInput(std::string_view term, const TensorType& type, Space& space) {
  ABSL_ASSIGN_OR_RETURN(Labels labels, LabelsOf(term, type.rank() - (std::ssize(term) - 3)));
  if (std::ssize(labels) != type.rank())
    return Invalid("the term '", term, "' does not fit ", type.ToString());
  for (int axis = 0; axis < type.rank(); ++axis) {
    auto& [extent, count] = space[labels[axis]];
    if (extent == 1) extent = type.dim(axis);
    if (type.dim(axis) != 1 && type.dim(axis) != extent)
      return Invalid("axis ", axis, " of ", type.ToString(),
                     " does not match its label's extent of ", extent);
    ++count;
  }
  return labels;
}

// Returns the labels of the output. If the equation states none, they are the ellipsis and then the
// letters that occur once, in alphabetical order.
absl::StatusOr<Labels> OutputLabels(std::optional<std::string_view> term, const Space& space) {
  Labels labels;
  for (const auto& [label, use] : space) {
    if (label < 0 || (!term && use.count == 1)) labels.push_back(label);
  }
  if (!term) return labels;
  ABSL_ASSIGN_OR_RETURN(labels, LabelsOf(*term, std::ssize(labels)));
  for (const int label : labels) {
    if (!space.contains(label) || std::ranges::count(labels, label) > 1)
      return Invalid("the output '", *term, "' repeats a letter, or has one that no input has");
  }
  return labels;
}

Dims StridesIn(const Space& space, const Labels& labels, const Dims& dims) {
  const Dims own = BroadcastStrides(dims, dims.size());
  Dims strides(space.size());
  for (size_t axis = 0; axis < labels.size(); ++axis)
    strides[std::distance(space.begin(), space.find(labels[axis]))] += own[axis];
  return strides;
}

absl::StatusOr<Resolved> ResolveEinsum(const NodeContext& context) {
  const std::string equation =
      absl::StrReplaceAll(context.Get<std::string>("equation"), {{" ", ""}});
  const std::vector<std::string_view> sides = absl::StrSplit(equation, absl::MaxSplits("->", 1));
  const std::vector<std::string_view> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != context.inputs.size())
    return Invalid("the equation has ", terms.size(), " terms, for ", context.inputs.size(),
                   " inputs");
  Space space;
  std::vector<Labels> inputs(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(inputs[i], AddInput(terms[i], context.type(i), space));
  }
  ABSL_ASSIGN_OR_RETURN(
      const Labels output,
      OutputLabels(sides.size() > 1 ? std::optional(sides[1]) : std::nullopt, space));
  EinsumParams params;
  for (const auto& [label, use] : space) params.space.push_back(use.extent);
  Dims dims;
  for (const int label : output) dims.push_back(space[label].extent);
  if (dims.size() > kMaxRank)
    return Invalid("the output has rank ", dims.size(), "; the limit is ", kMaxRank);
  // The strides of an output that is too large could overflow.
  ABSL_RETURN_IF_ERROR(TensorType::Make(context.type(0).dtype(), dims).status());
  for (size_t i = 0; i < terms.size(); ++i)
    params.input_strides.push_back(StridesIn(space, inputs[i], context.type(i).dims()));
  params.output_strides = StridesIn(space, output, dims);
  if (CountPositions(params) > kMaxElements) {
    for (const EinsumPair& pair : OrderPairs(params, SharedAxesOfInputs(params))) {
      if (CountPositions(params, pair.axes) > kMaxElements)
        return Unsupported("a pair of its operands has more than 2^40 products");
    }
  }
  return OneOutput(context.type(0).dtype(), std::move(dims), std::move(params));
}

}  // namespace

EinsumAxes AxesWithStride(const Dims& strides) {
  // Fixed: an equation has at most 52 letters, besides the axes of its ellipsis.
  static_assert(52 + kMaxRank <= std::numeric_limits<EinsumAxes>::digits);
  EinsumAxes axes = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0) axes |= EinsumAxes{1} << axis;
  }
  return axes;
}

double CountPositions(const EinsumParams& p, EinsumAxes axes) {
  double positions = 1;
  for (size_t axis = 0; axis < p.space.size(); ++axis) {
    if ((axes >> axis & 1) != 0)
      positions *= static_cast<double>(std::max<int64_t>(p.space[axis], 1));
  }
  return positions;
}

std::vector<EinsumAxes> SharedAxesOfInputs(const EinsumParams& p) {
  std::vector<EinsumAxes> inputs;
  inputs.reserve(p.input_strides.size());
  EinsumAxes seen = AxesWithStride(p.output_strides), shared = 0;
  for (const Dims& strides : p.input_strides) {
    const EinsumAxes own = inputs.emplace_back(AxesWithStride(strides));
    shared |= seen & own;
    seen |= own;
  }
  for (EinsumAxes& axes : inputs) axes &= shared;
  return inputs;
}

std::vector<EinsumPair> OrderPairs(const EinsumParams& p, std::vector<EinsumAxes> operands) {
  std::vector<EinsumPair> pairs;
  while (operands.size() > 1) {
    const auto cost = [&](size_t i, size_t j) {
      const bool is_outer = (operands[i] & operands[j]) == 0;
      return std::tuple(is_outer, CountPositions(p, operands[i] | operands[j]), i, j);
    };
    auto best = cost(1, 0);
    for (size_t i = 2; i < operands.size(); ++i) {
      for (size_t j = 0; j < i; ++j) best = std::min(best, cost(i, j));
    }
    const size_t last = std::get<2>(best), second_last = std::get<3>(best);
    const EinsumAxes axes = operands[last] | operands[second_last];
    std::swap(operands[last], operands.back());
    std::swap(operands[second_last], operands[operands.size() - 2]);
    operands.resize(operands.size() - 2);
    EinsumAxes needed = AxesWithStride(p.output_strides);
    for (const EinsumAxes other : operands) needed |= other;
    operands.push_back(axes & needed);
    pairs.push_back({last, second_last, axes, operands.back()});
  }
  return pairs;
}

void RegisterEinsum(Registry& registry) {
  registry.AddOp({"Einsum",
                  {{"Inputs", kNumericTypes, Presence::kVariadic}},
                  {{"equation", AttributeKind::kString, 12, kMaxOpset, Presence::kRequired}},
                  ResolveEinsum,
                  1,
                  12});
}

}  // namespace temper
