#include "kernels/backends/gpu/stages.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "kernels/common/shapes.h"

namespace temper {
namespace {

int64_t PositionsIn(DimSpan dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

}  // namespace

CopyStage::CopyStage(DimSpan dims, const Region& source, const Region& target)
    : count_(PositionsIn(dims)),
      params_{WalkInOrder<2>(dims, std::array{source.strides, target.strides}, target.strides),
              {source.first, target.first}} {
  const std::optional<StridedWalk<2>> quads = InQuads(params_.walk);
  if (!quads || quads->strides[0][0] == 0 || source.first % kQuad != 0 || target.first % kQuad != 0)
    return;
  count_ /= kQuad;
  params_.walk = *quads;
  kernel_ = &kCopyQuads;
}

absl::Status CopyStage::Launch(const LaunchArgs& args, GpuArray source, GpuArray target) const {
  return LaunchOn(
      args, *kernel_, params_,
      {count_, {source}, {target}, 1, kernel_ == &kCopyQuads ? count_ * kQuad : count_});
}

KernelOr CopyingKernel(const CopyStage& copy, KernelTraits traits) {
  return SimpleKernel(
      [copy](const LaunchArgs& args) {
        return copy.Launch(args, ArrayOf(args.inputs[0]), ArrayOf(args.outputs[0]));
      },
      std::move(traits));
}

MapFormula FormulaOf(MapFormula::Combine combine, const Activation& activation) {
  using enum MapFormula::Finish;
  // The list is in the order of Activation::Kind.
  const std::array finishes = {kNone, kRelu, kClip, kTanh, kSigmoid, kGelu};
  return {combine, finishes[static_cast<size_t>(activation.kind)],
          static_cast<float>(activation.low), static_cast<float>(activation.high)};
}

MapStage::MapStage(DimSpan dims, Layout layout, std::span<const Dims> strides,
                   const MapFormula& formula)
    : count_(PositionsIn(dims)),
      params_{WalkInLayout<kMaxMapInputs>(dims, strides, layout), formula} {
  const std::optional<StridedWalk<kMaxMapInputs>> quads = InQuads(params_.walk);
  if (!quads) return;
  count_ /= kQuad;
  params_.walk = *quads;
  kernel_ = &kMapQuads;
}

MapStage::MapStage(int64_t elements, const MapFormula& formula)
    : MapStage(Dims{elements}, Layout::kPlain, std::array{Dims{1}}, formula) {}

absl::Status MapStage::Launch(const LaunchArgs& args, std::span<const GpuArray> inputs,
                              GpuArray output) const {
  ElementOperands operands{.count = count_, .out = {output}};
  std::ranges::copy(inputs, operands.in);
  return LaunchOn(args, *kernel_, params_, operands);
}

absl::Status ConvertFloats(const LaunchArgs& args, GpuArray source, GpuArray target) {
  return MapStage(source.elements(), {}).Launch(args, {&source, 1}, target);
}

EpilogueStage::EpilogueStage(const KernelRequest& request, KernelTraits& traits,
                             const std::optional<Bias>& bias)
    : is_empty_(!bias && request.node.epilogue.empty()) {
  const Dims& dims = request.output().dims();
  MapFormula formula = FormulaOf(MapFormula::Combine::kAdd, request.node.epilogue.activation);
  std::vector<Dims> strides = {LayoutStrides(dims, traits.layout)};
  if (bias) {
    added_inputs_.push_back(bias->input);
    strides.push_back(BroadcastStrides(bias->dims, dims.size()));
    formula.factors[1] = bias->factor;
  }
  traits.inputs.resize(request.inputs.size());
  for (size_t i = request.inputs.size() - request.node.epilogue.addends; i < request.inputs.size();
       ++i) {
    added_inputs_.push_back(i);
    const bool is_whole = request.type(i).dims() == dims;
    if (is_whole) traits.inputs[i] = KernelTraits::Input::kInLayout;
    strides.push_back(is_whole ? strides[0]
                               : BroadcastStrides(request.type(i).dims(), dims.size()));
  }
  map_.emplace(dims, traits.layout, strides, formula);
}

absl::Status EpilogueStage::Launch(const LaunchArgs& args, GpuArray sums) const {
  const GpuArray output = ArrayOf(args.outputs[0]);
  if (is_empty_ && sums.data == output.data) return absl::OkStatus();
  absl::InlinedVector<GpuArray, kMaxMapInputs> terms = {sums};
  for (const size_t input : added_inputs_) terms.push_back(ArrayOf(args.inputs[input]));
  return map_->Launch(args, terms, output);
}

}  // namespace temper
