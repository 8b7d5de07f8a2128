#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/testing/error_bound.h"
#include "kernels/testing/node_draft.h"

namespace temper {

// All that the fuzzers need to know of an operator: how to draw a valid node, and how far its
// kernels may be off. docs/adding-an-operator.md has an example.
//
// A node is drawn around a given tensor, the subject, which is usually its first input. The
// functions must keep no state, and take all their randomness from the draft, so that a seed gives
// the same node.
struct Generator {
  // The operator's name, which must stay valid until the process ends.
  std::string_view op;
  // Completes a node that is valid by ONNX's rules, or returns false if there is none for this
  // subject and opset. It must not consult the operator's `resolve`, which would hide valid models
  // that Temper refuses. The subject has a rank from `min_rank` to `max_rank` and an element type
  // that ONNX allows, and may be empty. It is called only in opsets that have the operator.
  // Null for an operator that only gradients use, whose
  // `frequency` is 0.
  bool (*draw)(NodeDraft&) = nullptr;
  // Returns the error that a kernel may have. Null if every kernel must give exactly the
  // reference's values.
  ErrorBound (*bound)(const BoundRequest&) = nullptr;
  int min_rank = 0;
  int max_rank = 5;
  // Bit i is set if the values of input i decide whether the node is valid, as indices do.
  // Mutations then leave those values alone.
  uint32_t pinned_inputs = 0;
  // Whether the operator picks the larger or smaller of values, and so may give 0 for -0 or the
  // reverse.
  bool compares_values = false;
  // Whether the subject gives the type of the node's result, rather than of its first input.
  bool is_source = false;
  // How often the operator is drawn, relative to the others. Use 1 for an operator with little
  // tuned code, or with many similar operators.
  int frequency = 4;
  // Returns how far each element of the first output can move when each element of `input` moves by
  // its `slack`. Only an operator that is fused behind another needs this, and only if its output
  // is not monotonic in all elements of the input at once.
  std::vector<double> (*spread)(const BoundRequest&, size_t input,
                                std::span<const double> slack) = nullptr;
  // Whether `bound` is called for every output. Otherwise it covers the first, and the others must
  // be exact.
  bool bounds_every_output = false;
  // For an operator that ONNX does not have: the element types of its subject.
  DTypeSet dtypes;
  // Whether an output element adds up as many terms as some axis of the subject has. The operator
  // then also gets subjects with an axis of 4,096 to 16,384 elements, which expose a sum that is
  // too long for fp32.
  bool sums_an_axis = false;
};

using Generators = std::vector<Generator>;

// Returns a new list of the generators of Temper's own operators.
Generators BuiltinGenerators();
// Returns a pointer into `generators`, or null if none is for `op`.
const Generator* FindGenerator(const Generators& generators, std::string_view op);

// Appends the generators of Temper's own operators. The build writes this function, from the
// *_gen.cc files under kernels/ops.
void RegisterGenerators(Generators& table);

}  // namespace temper
