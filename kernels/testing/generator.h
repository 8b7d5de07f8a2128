#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/testing/error_bound.h"
#include "kernels/testing/node_draft.h"

namespace temper {

// All that the fuzzers need to know of an operator.
struct Generator {
  std::string_view op;
  // Completes a node that is valid by ONNX's rules, or returns false if there is none for this
  // subject. It never asks our own resolver, which would hide valid models that we refuse. The
  // subject has a rank within the bounds below and an element type that ONNX allows.
  // Null for an operator that only gradients use.
  bool (*draw)(NodeDraft&) = nullptr;
  // Null if every kernel must give exactly the reference's values.
  ErrorBound (*bound)(const BoundRequest&) = nullptr;
  int min_rank = 0;
  int max_rank = 5;
  // Bit i is set if the values of input i decide whether the node is valid.
  uint32_t pinned_inputs = 0;
  // It picks the larger or smaller of values, so it may give 0 for -0 or the other way round.
  bool compares_values = false;
  // The node reads no subject; it yields a tensor of the subject's type.
  bool is_source = false;
  // Relative to other operators. Those with little tuned code, or many siblings, have 1.
  int frequency = 4;
  // How far the first output can move when each element of an input does by its `slack`. Only an
  // operator that is fused behind another, and is not monotonic in all elements at once, needs it.
  std::vector<double> (*spread)(const BoundRequest&, size_t input,
                                std::span<const double> slack) = nullptr;
  // Otherwise `bound` is for the first output, and further ones must be exact.
  bool bounds_every_output = false;
  // For an operator that ONNX does not have: the element types of its subject.
  DTypeSet dtypes;
  // An output element adds up as many terms as some axis of the subject has, so the operator also
  // gets subjects with one very long axis.
  bool sums_an_axis = false;
};

using Generators = std::vector<Generator>;

Generators BuiltinGenerators();
const Generator* FindGenerator(const Generators& generators, std::string_view op);

// Written by the build, from the files under ops/.
void RegisterGenerators(Generators& table);

}  // namespace temper
