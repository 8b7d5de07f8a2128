#include "kernels/common/selection.h"
#include "kernels/ops/data_movement/concat_slice.h"
#include "runtime/op/backward.h"

namespace temper {
namespace {

void ConcatGradient(Backward& g) {
  const int axis = g.params<AxisParams>().axis;
  Dims sizes;
  for (const Operand& input : g.inputs) sizes.push_back(input.type->dim(axis));
  const std::vector<Term> parts =
      g.Ops("Split", {g.dy()}, sizes.size(), {{"axis", int64_t{axis}}, {"split", sizes}});
  for (size_t i = 0; i < parts.size(); ++i) g.Set(i, parts[i]);
}

void SplitGradient(Backward& g) {
  std::vector<Term> parts;
  while (parts.size() < g.node.outputs.size()) parts.push_back(g.dy(parts.size()));
  g.Set(0, g.Op("Concat", parts, {{"axis", int64_t{g.params<AxisParams>().axis}}}));
}

void TransposeGradient(Backward& g) {
  const Dims permutation = g.Get<Dims>("perm");
  Dims inverse(permutation.size());
  for (int64_t axis = 0; axis < std::ssize(inverse); ++axis) inverse[permutation[axis]] = axis;
  g.Set(0, g.Op("Transpose", {g.dy()},
                inverse.empty() ? Attributes() : Attributes{{"perm", inverse}}));
}

}  // namespace

void RegisterConcatSliceGrad(Registry& registry) {
  registry.AddGradient("Concat", {ConcatGradient});
  registry.AddGradient("Split", {SplitGradient, /*all_outputs=*/true});
  registry.AddGradient("Transpose", {TransposeGradient});
  registry.AddGradient("Slice", {[](Backward& g) { SetSelectionGradient(g); }});
}

}  // namespace temper
