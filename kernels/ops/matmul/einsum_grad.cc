#include <algorithm>
#include <numeric>

#include "kernels/common/elements.h"
#include "kernels/ops/matmul/einsum.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

// An operand seen with one axis for each label along which it varies, in the order of its memory.
struct View {
  View(const Dims& space, const Dims& own_strides) {
    std::vector<size_t> axes;
    int64_t wide = 0;
    std::string letters(space.size(), 0);
    for (size_t axis = 0; axis < space.size(); ++axis) {
      if (space[axis] == 1) continue;
      // Fixed: the alphabet has 26 letters.
      letters[axis] = static_cast<char>(wide < 26 ? 'a' + wide : 'A' + wide - 26);
      ++wide;
      if (own_strides[axis] != 0) axes.push_back(axis);
    }
    std::ranges::sort(axes, std::greater(), [&](size_t axis) { return own_strides[axis]; });
    for (const size_t axis : axes) {
      labels += letters[axis];
      dims.push_back(space[axis]);
      strides.push_back(own_strides[axis]);
      elements *= space[axis];
    }
  }

  // Returns the offsets of the view's elements in the operand. Only a diagonal needs them, since it
  // leaves elements out.
  Term Offsets(Backward& g) const {
    Dims offsets;
    ForEachPosition(dims, [&](DimSpan position, int64_t /*offset*/) {
      offsets.push_back(
          std::inner_product(position.begin(), position.end(), strides.begin(), int64_t{0}));
    });
    return g.Constant(Tensor::From<int64_t>({elements}, offsets));
  }

  Term Of(Backward& g, Term operand) const {
    const int64_t all = g.TypeOf(operand).elements();
    return g.Reshape(
        all == elements ? operand : g.Op("Gather", {g.Reshape(operand, {all}), Offsets(g)}), dims);
  }

  std::string labels;
  Dims dims, strides;
  int64_t elements = 1;
};

// The gradient of an input is another Einsum, of the output's gradient and the other inputs.
Term GradientOf(Backward& g, const EinsumParams& p, size_t input) {
  const View own(p.space, p.input_strides[input]), output(p.space, p.output_strides);
  std::string equation = output.labels;
  std::vector<Term> operands = {output.Of(g, g.dy())};
  for (size_t i = 0; i < g.inputs.size(); ++i) {
    if (i == input) continue;
    const View other(p.space, p.input_strides[i]);
    equation += "," + other.labels;
    operands.push_back(other.Of(g, g.x(i)));
  }
  // The gradient is constant along a label that no other operand has, so it is expanded there.
  std::string shared;
  Dims dims = own.dims;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (equation.find(own.labels[axis]) == std::string::npos) {
      dims[axis] = 1;
    } else {
      shared += own.labels[axis];
    }
  }
  const Term sums = g.Op("Einsum", operands, {{"equation", equation + "->" + shared}});
  const Term gradient = g.Expand(g.Reshape(sums, dims), own.dims);
  const TensorType& x = g.type(input);
  if (own.elements == x.elements()) return gradient;
  return g.Op("ScatterElements", {g.Filled(x.dtype(), {x.elements()}, 0), own.Offsets(g),
                                  g.Reshape(gradient, {own.elements})});
}

void EinsumGradient(Backward& g) {
  const auto& p = g.params<EinsumParams>();
  if (std::ranges::count(p.space, 0) > 0) return;
  for (size_t input = 0; input < g.inputs.size(); ++input) {
    if (g.wants(input)) g.Set(input, GradientOf(g, p, input));
  }
}

}  // namespace

void RegisterEinsumGrad(Registry& registry) { registry.AddGradient("Einsum", {EinsumGradient}); }

}  // namespace temper
