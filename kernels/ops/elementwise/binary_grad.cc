#include "kernels/ops/elementwise/binary.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

const Dims& Aligned(const Backward& g, size_t input) {
  return g.params<BinaryParams>().shapes.aligned[input];
}

void PowGradient(Backward& g) {
  const Term exponent = g.Cast(g.x(1), g.type(0).dtype());
  // x to the power 0 has the derivative 0 even at x = 0, where x to the power -1 would give NaN.
  const Term lowered =
      Select(g.Op("Equal", {exponent, g.Number(exponent, 0)}), exponent, exponent - 1);
  if (g.wants(0))
    g.SetBroadcast(0, g.dy() * exponent * g.Op("Pow", {g.x(), lowered}), Aligned(g, 0));
  if (g.wants(1))
    g.SetBroadcast(1, OnlyWhere(g.x() > 0, g.dy() * g.y() * Apply("Log", g.x())), Aligned(g, 1));
}

// Of equal inputs, the first gets the whole gradient.
void ExtremeGradient(Backward& g) {
  Term rest = g.dy();
  for (size_t i = 0; i < g.inputs.size(); ++i) {
    const Term chosen = g.Op("Equal", {g.x(i), g.y()});
    if (g.wants(i)) g.SetBroadcast(i, OnlyWhere(chosen, rest), Aligned(g, i));
    if (i + 1 < g.inputs.size()) rest = Select(chosen, g.Number(rest, 0), rest);
  }
}

void MeanGradient(Backward& g) {
  const Term share = g.dy() / static_cast<double>(g.inputs.size());
  for (size_t i = 0; i < g.inputs.size(); ++i) g.SetBroadcast(i, share, Aligned(g, i));
}

void PReluGradient(Backward& g) {
  const Term negative = g.x() < 0;
  if (g.wants(0)) g.Set(0, Select(negative, g.dy() * g.x(1), g.dy()));
  if (g.wants(1)) g.SetBroadcast(1, OnlyWhere(negative, g.dy() * g.x()), Aligned(g, 1));
}

void WhereGradient(Backward& g) {
  if (g.wants(1)) g.SetBroadcast(1, OnlyWhere(g.x(0), g.dy()), Aligned(g, 1));
  if (g.wants(2)) g.SetBroadcast(2, Select(g.x(0), g.Number(g.dy(), 0), g.dy()), Aligned(g, 2));
}

}  // namespace

void RegisterBinaryGrad(Registry& registry) {
  registry.AddGradient("Pow", {PowGradient});
  for (const char* op : {"Min", "Max"}) registry.AddGradient(op, {ExtremeGradient});
  registry.AddGradient("Mean", {MeanGradient});
  registry.AddGradient("PRelu", {PReluGradient});
  registry.AddGradient("Where", {WhereGradient});
}

}  // namespace temper
