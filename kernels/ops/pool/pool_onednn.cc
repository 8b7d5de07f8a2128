#include <algorithm>

#include "kernels/onednn/program_builder.h"
#include "kernels/ops/pool/pool.h"

namespace temper {
namespace {

absl::Status BuildPool(const KernelRequest& request, ProgramBuilder& builder,
                       dnnl::algorithm algorithm) {
  const Window& window = request.params<PoolParams>().window;
  if (window.empty() || window.size() > kMaxSpatialRank)
    return Unsupported("there are ", window.size(), " spatial axes");
  if (HasEmptyWindow(window)) return Unsupported("a window holds only padding");
  const Layout layout = request.inputs[0].layout;
  builder.SetLayout(layout);
  const dnnl::memory::desc x = DenseDesc(request.type(0).dims(), layout);
  const dnnl::memory::desc y = DenseDesc(request.output().dims(), layout);
  const WindowDims dims(window);
  return builder.Add(
      dnnl::pooling_forward::primitive_desc(
          builder.engine(), dnnl::prop_kind::forward_inference, algorithm, x, y, dims.strides,
          dims.kernel, dims.dilations, dims.pad_begin, dims.pad_end, ProgramBuilder::Attributes()),
      {{DNNL_ARG_SRC, builder.InLayout(0, x)}, {DNNL_ARG_DST, builder.Output(y)}});
}

absl::Status BuildMaxPool(const KernelRequest& request, ProgramBuilder& builder) {
  return BuildPool(request, builder, dnnl::algorithm::pooling_max);
}

absl::Status BuildAveragePool(const KernelRequest& request, ProgramBuilder& builder) {
  const auto& params = request.params<PoolParams>();
  const bool padded = std::ranges::any_of(
      params.window, [](const WindowAxis& axis) { return axis.pad_begin + axis.pad_end > 0; });
  if (!params.count_padding || !padded)
    return BuildPool(request, builder, dnnl::algorithm::pooling_avg_exclude_padding);
  // oneDNN learns of ceil_mode as more padding, which it would count too.
  if (std::ranges::any_of(params.window,
                          [](const WindowAxis& axis) { return axis.overhang() > 0; }))
    return Unsupported("a window overhangs counted padding");
  return BuildPool(request, builder, dnnl::algorithm::pooling_avg_include_padding);
}

}  // namespace

void RegisterPoolOnednn(Registry& registry) {
  AddOneDnnKernel<BuildMaxPool>(registry, "MaxPool");
  AddOneDnnKernel<BuildAveragePool>(registry, "AveragePool");
  AddOneDnnKernel<BuildAveragePool>(registry, "GlobalAveragePool");
}

}  // namespace temper
