#include "kernels/backends/gpu/stages.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "kernels/common/shapes.h"

namespace temper {
namespace {

// Returns the activation as the GPU's body names it. The list is in the order of Activation::Kind.
MapParams::Finish FinishOf(Activation::Kind kind) {
  using enum MapParams::Finish;
  return std::array{kNone, kRelu, kClip, kTanh, kSigmoid, kGelu}[static_cast<size_t>(kind)];
}

}  // namespace

CopyStage::CopyStage(DimSpan dims, const Region& source, const Region& target)
    : count_(std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies())),
      params_{WalkOver<2>(dims, std::array{source.strides, target.strides}),
              {source.first, target.first}} {}

absl::Status CopyStage::Launch(const LaunchArgs& args, GpuArray source, GpuArray target) const {
  return LaunchOn(args, kCopyElements, params_, {count_, {source}, {target}});
}

MapStage::MapStage(DimSpan output, std::span<const Dims> inputs, MapParams::Combine combine,
                   const Activation& activation) {
  std::vector<Dims> strides;
  for (const Dims& input : inputs) strides.push_back(BroadcastStrides(input, output.size()));
  params_ = {WalkOver<kMaxElementInputs>(output, strides), combine, FinishOf(activation.kind),
             static_cast<float>(activation.low), static_cast<float>(activation.high)};
}

absl::Status MapStage::Launch(const LaunchArgs& args, std::span<const GpuArray> inputs,
                              GpuArray output) const {
  ElementOperands operands{.count = output.bytes / output.element_bytes, .out = {output}};
  std::ranges::copy(inputs, operands.in);
  return LaunchOn(args, kMapElements, params_, operands);
}

absl::Status ConvertFloats(const LaunchArgs& args, GpuArray source, GpuArray target) {
  const Dims dims = {source.bytes / source.element_bytes};
  return MapStage(dims, {&dims, 1}, MapParams::Combine::kAdd).Launch(args, {&source, 1}, target);
}

EpilogueStage::EpilogueStage(const KernelRequest& request)
    : addend_count_(request.node.epilogue.addends) {
  if (request.node.epilogue.empty()) return;
  std::vector<Dims> terms = {request.output().dims()};
  for (const Operand& addend : std::span(request.inputs).last(addend_count_))
    terms.push_back(addend.type->dims());
  map_.emplace(terms[0], terms, MapParams::Combine::kAdd, request.node.epilogue.activation);
}

absl::Status EpilogueStage::Launch(const LaunchArgs& args) const {
  if (!map_) return absl::OkStatus();
  std::vector<GpuArray> terms = {ArrayOf(args.outputs[0])};
  for (const Tensor& addend : args.inputs.last(addend_count_)) terms.push_back(ArrayOf(addend));
  return map_->Launch(args, terms, terms[0]);
}

}  // namespace temper
