#include "kernels/ops/resize/resize.h"
#include "runtime/op/backward.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Returns the gradient through one axis. `dy` is [outer, output, inner], and each of its rows is
// added to the rows that it was blended from.
Term Unblend(Backward& g, Term dy, const ResizeParams::Axis& axis) {
  Dims outputs, inputs;
  std::vector<double> weights;
  for (int64_t position = 0; position < axis.output; ++position) {
    for (const auto& [source, weight] : BlendAt(g.params<ResizeParams>(), axis, position)) {
      outputs.push_back(position);
      inputs.push_back(source);
      weights.push_back(weight);
    }
  }
  const TensorType type = g.TypeOf(dy);
  const int64_t terms = std::ssize(weights);
  const Term zeros = g.Filled(type.dtype(), {type.dim(0), axis.input, type.dim(2)}, 0);
  if (terms == 0) return zeros;
  const Term rows = g.Op("Gather", {dy, g.Constant(Tensor::From<int64_t>({terms}, outputs))},
                         {{"axis", int64_t{1}}});
  const Term factors = g.Constant(Tensor::From<double>({terms, 1}, weights));
  const Term targets = g.Constant(Tensor::From<int64_t>({1, terms, 1}, inputs));
  return g.Op(
      "ScatterElements",
      {zeros, g.Expand(targets, g.TypeOf(rows).dims()), rows * g.Cast(factors, type.dtype())},
      {{"axis", int64_t{1}}, {"reduction", std::string("add")}});
}

void ResizeGradient(Backward& g) {
  const TensorType output = g.TypeOf(g.y());
  Term gradient = g.dy();
  for (int index = 0; const ResizeParams::Axis& axis : g.params<ResizeParams>().axes) {
    const Dims view = {g.type(0).Extent(0, index), axis.output,
                       output.Extent(index + 1, output.rank())};
    if (axis.input != axis.output || axis.scale != 1 || axis.start != 0 || axis.end != 1)
      gradient = Unblend(g, g.Reshape(gradient, view), axis);
    ++index;
  }
  g.Set(0, gradient);
}

}  // namespace

void RegisterResizeGrad(Registry& registry) {
  for (const char* op : {"Resize", "Upsample"}) registry.AddGradient(op, {ResizeGradient});
}

}  // namespace temper
