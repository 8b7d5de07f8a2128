#include <algorithm>

#include "kernels/backends/onednn/program_builder.h"
#include "kernels/ops/pool/pool.h"

namespace temper {
namespace {

absl::Status BuildBackward(const KernelRequest& request, ProgramBuilder& builder,
                           dnnl::algorithm algorithm, const dnnl::memory::desc& x,
                           const dnnl::memory::desc& y) {
  const WindowDims dims(request.params<PoolParams>().window);
  const dnnl::pooling_forward::primitive_desc forward(
      builder.engine(), dnnl::prop_kind::forward_training, algorithm, x, y, dims.strides,
      dims.kernel, dims.dilations, dims.pad_begin, dims.pad_end, ProgramBuilder::Attributes());
  // The pool's input and output are not read. Accepting them in this layout spares the plan a
  // reorder.
  builder.InLayout(0, x);
  builder.InLayout(1, y);
  return builder.Add(
      dnnl::pooling_backward::primitive_desc(builder.engine(), algorithm, x, y, dims.strides,
                                             dims.kernel, dims.dilations, dims.pad_begin,
                                             dims.pad_end, forward, ProgramBuilder::Attributes()),
      {{DNNL_ARG_DIFF_DST, builder.InLayout(2, y)}, {DNNL_ARG_DIFF_SRC, builder.Output(x)}});
}

absl::Status BuildPool(const KernelRequest& request, ProgramBuilder& builder,
                       dnnl::algorithm algorithm) {
  const Window& window = request.params<PoolParams>().window;
  ABSL_RETURN_IF_ERROR(RequireFullWindows(request));
  // In the backward pass, each input element adds up one term for each window that contains it.
  const bool is_backward = IsInternalOp(request.node.op);
  const int64_t terms = is_backward ? MostWindowsPerElement(window) : LargestWindow(window);
  if (terms > request.tuning.longest_sum)
    return Unsupported("a sum of ", terms, " terms is too long for fp32");
  const Layout layout = request.inputs[0].layout;
  builder.SetLayout(layout);
  const dnnl::memory::desc x = DenseDesc(request.type(0).dims(), layout);
  const dnnl::memory::desc y = DenseDesc(request.output().dims(), layout);
  if (is_backward)
    return BuildBackward(request, builder, algorithm, x, DenseDesc(request.type(1).dims(), layout));
  const WindowDims dims(window);
  return builder.Add(
      dnnl::pooling_forward::primitive_desc(
          builder.engine(), dnnl::prop_kind::forward_inference, algorithm, x, y, dims.strides,
          dims.kernel, dims.dilations, dims.pad_begin, dims.pad_end, ProgramBuilder::Attributes()),
      {{DNNL_ARG_SRC, builder.InLayout(0, x)}, {DNNL_ARG_DST, builder.Output(y)}});
}

absl::Status BuildAveragePool(const KernelRequest& request, ProgramBuilder& builder) {
  const auto& params = request.params<PoolParams>();
  if (!params.count_padding || !HasPadding(params.window))
    return BuildPool(request, builder, dnnl::algorithm::pooling_avg_exclude_padding);
  // oneDNN is given ceil_mode's overhang as more padding, which it would count too.
  if (std::ranges::any_of(params.window,
                          [](const WindowAxis& axis) { return axis.overhang() > 0; }))
    return Unsupported("the padding is counted, and ceil_mode takes a window beyond it");
  return BuildPool(request, builder, dnnl::algorithm::pooling_avg_include_padding);
}

}  // namespace

void RegisterPoolOnednn(Registry& registry) {
  AddOneDnnKernel<BuildAveragePool>(registry, kAveragePoolBackwardOp);
  AddOneDnnKernel<BuildAveragePool>(registry, "AveragePool");
  AddOneDnnKernel<BuildAveragePool>(registry, "GlobalAveragePool");
}

}  // namespace temper
