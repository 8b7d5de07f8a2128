#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/testing/generator.h"

// How far a kernel's result may be from the reference kernel's. An operator's generator states a
// number of roundings and each element's magnitude, which is the sum of its terms' absolute values.
// The tolerance of an element is
//
//   roundings * epsilon * magnitude + epsilon * |result| + a floor for underflow
//
// For example, the fp32 sum 3 - 2.5 + 0.5 has the result 1 and the magnitude 6. With 3 roundings,
// it may be off by 3 * 6 + 1 = 19 epsilons.
//
// If a Relu is fused onto that sum, the run never shows the sum, so its tolerance is carried
// forward. Relu is evaluated at both ends of 1 +- 19 epsilons, and moves by 19. The sum's 3
// roundings apply again to Relu's result, and storing that adds 1, which makes 23 epsilons.
namespace temper {

// The tolerance of one value. By default, the value must be exact.
struct Tolerance {
  bool exact() const { return absolute.empty(); }

  std::vector<double> absolute;  // Per element; kUndefined accepts anything.
  // A fused kernel may add later terms into its first sum, or scale its weights rather than its
  // result. So these two accumulate, and apply again to each later node of the fused group.
  double roundings = 0;
  double underflow = 0;
  bool signed_zeros = false;  // Whether 0 and -0 differ.
  // An input holds a NaN that is kMarker but for its sign, as CUDA's NaN is, and may pass it on.
  bool inherits_marker = false;
};

// One output of a node, as the reference kernel computed it.
struct ReferenceOutput {
  const Graph& graph;
  const Node& node;
  std::span<const Tensor> inputs;
  // One for each input. An input is exact unless it was fused away, so that the optimized run never
  // showed its value. The operator must be monotonic in such an input, or its generator must have a
  // `spread`.
  std::span<const Tolerance* const> input_tolerances;
  const Tensor& output;
  const Environment& environment;
  size_t output_index = 0;
  bool is_fused = false;  // The optimized run never stored this output.
};

// Returns the tolerance of the output when `kernel` computes it. `generator` may be null.
Tolerance ToleranceOf(const ReferenceOutput& reference, const Generator* generator,
                      std::string_view kernel);

struct Mismatch {
  std::string description;
  bool unwritten = false;  // The element still holds kMarker.
  int64_t element = -1;    // Its offset, unless the types differ.
};

// Describes the first element of `actual` that is out of tolerance. Any NaN equals any other.
std::optional<Mismatch> FindMismatch(const Tensor& expected, const Tensor& actual,
                                     const Tolerance& tolerance);

}  // namespace temper
