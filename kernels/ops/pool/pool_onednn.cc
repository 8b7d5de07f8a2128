#include <algorithm>

#include "kernels/onednn/program_builder.h"
#include "kernels/ops/pool/pool.h"

namespace temper {
namespace {

// The maxima are found anew, since oneDNN notes their places in a format of its own.
absl::Status BuildBackward(const KernelRequest& request, ProgramBuilder& builder,
                           dnnl::algorithm algorithm, const dnnl::memory::desc& x,
                           const dnnl::memory::desc& y) {
  const WindowDims dims(request.params<PoolParams>().window);
  const dnnl::pooling_forward::primitive_desc forward(
      builder.engine(), dnnl::prop_kind::forward_training, algorithm, x, y, dims.strides,
      dims.kernel, dims.dilations, dims.pad_begin, dims.pad_end, ProgramBuilder::Attributes());
  const Program::Slot input = builder.InLayout(0, x);
  builder.InLayout(1, y);  // It is not read, and so needs no other layout.
  Program::Arguments arguments = {{DNNL_ARG_DIFF_DST, builder.InLayout(2, y)},
                                  {DNNL_ARG_DIFF_SRC, builder.Output(x)}};
  if (algorithm == dnnl::algorithm::pooling_max) {
    const auto& places =
        arguments.emplace_back(DNNL_ARG_WORKSPACE, builder.Temporary(forward.workspace_desc()));
    ABSL_RETURN_IF_ERROR(builder.Add(
        forward, {{DNNL_ARG_SRC, input}, {DNNL_ARG_DST, builder.Temporary(y)}, places}));
  }
  return builder.Add(
      dnnl::pooling_backward::primitive_desc(builder.engine(), algorithm, x, y, dims.strides,
                                             dims.kernel, dims.dilations, dims.pad_begin,
                                             dims.pad_end, forward, ProgramBuilder::Attributes()),
      std::move(arguments));
}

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
  if (IsInserted(request.node.op))
    return BuildBackward(request, builder, algorithm, x, DenseDesc(request.type(1).dims(), layout));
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
  if (!params.count_padding || !HasPadding(params.window))
    return BuildPool(request, builder, dnnl::algorithm::pooling_avg_exclude_padding);
  // oneDNN learns of ceil_mode as more padding, which it would count too.
  if (std::ranges::any_of(params.window,
                          [](const WindowAxis& axis) { return axis.overhang() > 0; }))
    return Unsupported("a window overhangs counted padding");
  return BuildPool(request, builder, dnnl::algorithm::pooling_avg_include_padding);
}

}  // namespace

void RegisterPoolOnednn(Registry& registry) {
  AddOneDnnKernel<BuildMaxPool>(registry, kMaxPoolBackwardOp);
  AddOneDnnKernel<BuildAveragePool>(registry, kAveragePoolBackwardOp);
  AddOneDnnKernel<BuildMaxPool>(registry, "MaxPool");
  AddOneDnnKernel<BuildAveragePool>(registry, "AveragePool");
  AddOneDnnKernel<BuildAveragePool>(registry, "GlobalAveragePool");
}

}  // namespace temper
