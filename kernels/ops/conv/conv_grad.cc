#include "kernels/common/shapes.h"
#include "kernels/ops/conv/conv.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

absl::StatusOr<Resolved> ResolveBackward(const NodeContext& context) {
  const TensorType& x = context.type(0);
  const int64_t groups = context.Int("group"), filters = context.type(1).dim(1);
  const ConvParams params{Unflattened(context.Get<Dims>("window")),
                          groups,
                          x.dim(0),
                          x.dim(1) / groups,
                          filters / groups,
                          false};
  return OneOutput(x.dtype(),
                   Collect(params.window, &WindowAxis::kernel, {filters, params.inputs_per_group}),
                   params);
}

// Over the same window, Conv and ConvTranspose each compute the other's input gradient.
Term InputGradient(Backward& g, const ConvParams& p) {
  Dims pads = Collect(p.window, &WindowAxis::pad_begin);
  Dims unvisited;
  for (const WindowAxis& axis : p.window) {
    const int64_t reach = axis.Start(axis.output - 1) + axis.span() - axis.input;
    pads.push_back(std::max<int64_t>(reach, 0));
    unvisited.push_back(std::max<int64_t>(-reach, 0));
  }
  Attributes attributes = {{"group", p.groups},
                           {"pads", pads},
                           {"strides", Collect(p.window, &WindowAxis::stride)},
                           {"dilations", Collect(p.window, &WindowAxis::dilation)}};
  if (!p.transposed) attributes["output_padding"] = unvisited;
  const Term gradient =
      g.Op(p.transposed ? "Conv" : "ConvTranspose", {g.dy(), g.x(1)}, std::move(attributes));
  const Dims& dims = g.type(0).dims();
  // A stated output_shape may have left room for further windows, which are cut off.
  return g.TypeOf(gradient).dims() == dims
             ? gradient
             : g.Op("Slice", {gradient}, {{"starts", Dims(dims.size())}, {"ends", dims}});
}

void ConvGradient(Backward& g) {
  const auto& p = g.params<ConvParams>();
  if (g.wants(0)) g.Set(0, InputGradient(g, p));
  if (g.wants(1) && !g.type(0).empty()) {
    const std::vector<Term> operands = {p.transposed ? g.dy() : g.x(),
                                        p.transposed ? g.x() : g.dy()};
    g.Set(1,
          g.Op(kConvBackwardOp, operands, {{"group", p.groups}, {"window", Flattened(p.window)}}));
  }
  Dims per_channel(g.type(0).rank(), 1);
  per_channel[1] = p.groups * p.outputs_per_group;
  if (g.wants(2)) g.SetBroadcast(2, g.dy(), per_channel);
}

}  // namespace

void RegisterConvGrad(Registry& registry) {
  registry.AddOp({kConvBackwardOp, {{"X", kFloatTypes}, {"dY"}}, {}, ResolveBackward});
  for (const char* op : {"Conv", "ConvTranspose"}) registry.AddGradient(op, {ConvGradient});
}

}  // namespace temper
