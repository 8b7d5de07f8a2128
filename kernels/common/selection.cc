#include "kernels/common/selection.h"

namespace temper {

// Running the operator on a tensor of the numbers 1 to N tells which input element each output
// element came from, with 0 for a filler. The gradient is then scattered to those places.
//
// For example, padding [a, b] to [0, a, b, 0] gives the sources [0, 1, 2, 0]. So dy = [p, q, r, s]
// scatters to [p + s, q, r]: the filler's gradient, and then that of the input.
Term SetSelectionGradient(Backward& g) {
  const TensorType& x = g.type(0);
  const int64_t end = x.elements() + 1;
  const auto integer = [&](int64_t value) {
    return g.Constant(Tensor::From<int64_t>({}, {value}));
  };
  std::vector<Term> operands = {
      g.Reshape(g.Op("Range", {integer(1), integer(end), integer(1)}), x.dims())};
  for (size_t i = 1; i < g.inputs.size(); ++i) {
    if (g.constant(i) != nullptr) {
      operands.push_back(g.Constant(*g.constant(i)));
    } else {
      operands.push_back(g.has_input(i) && !IsFloat(g.type(i).dtype()) ? g.x(i) : Term());
    }
  }
  Attributes attributes = g.node.attributes;
  attributes.erase("value");
  const Dims flat = {g.TypeOf(g.dy()).elements()};
  const Term sources = g.Reshape(g.Op(g.node.op, operands, std::move(attributes)), flat);
  const Term sums =
      g.Op("ScatterElements", {g.Filled(x.dtype(), {end}, 0), sources, g.Reshape(g.dy(), flat)},
           {{"reduction", std::string("add")}});
  const std::vector<Term> parts = g.Ops("Split", {sums}, 2, {{"split", Dims{1, x.elements()}}});
  g.Set(0, parts[1]);
  return parts[0];
}

}  // namespace temper
