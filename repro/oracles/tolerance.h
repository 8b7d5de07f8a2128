#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/testing/generator.h"

namespace temper {

// How far a value of the optimised run may be from the reference's.
struct Tolerance {
  bool exact() const { return absolute.empty(); }

  std::vector<double> absolute;  // Per element; kUndefined accepts anything.
  // A fused step may add later terms into its first sum, and scale its weights rather than its
  // result. So these two apply again to every node of the step.
  double roundings = 0;
  double underflow = 0;
  bool signed_zeros = false;  // Whether 0 and -0 differ.
};

// A node as the reference ran it.
struct ReferenceStep {
  const Graph& graph;
  const Node& node;
  std::span<const Tensor> inputs;
  // Per input; exact unless it was fused away, so that the optimised run never showed its value.
  // An operator behind such a value is monotonic in it, or its generator has a `spread`.
  std::span<const Tolerance* const> input_tolerances;
  const Tensor& output;
  const Environment& environment;
  size_t output_index = 0;
};

// The tolerance of the step's output, when `kernel` computed it.
Tolerance ToleranceOf(const ReferenceStep& step, const Generator* generator,
                      std::string_view kernel);

struct Mismatch {
  std::string description;
  bool unwritten = false;  // The element still holds the marker.
};

// The first element of `actual` that is out of tolerance. Any NaN equals any other.
std::optional<Mismatch> FindMismatch(const Tensor& expected, const Tensor& actual,
                                     const Tolerance& tolerance);

}  // namespace temper
