#include <algorithm>
#include <vector>

#include "absl/strings/match.h"

#include "kernels/backends/onednn/blocked_sum.h"
#include "kernels/backends/onednn/program_builder.h"
#include "kernels/common/block_sizes.h"
#include "kernels/ops/conv/conv.h"

// The gradient of a convolution's weights. Each element is a sum over all output pixels of the
// batch.
namespace temper {
namespace {

// A part of the output pixels, described as the convolution that computes only that part.
struct Block {
  int64_t images;
  Window window;
  int64_t first_input_pixel, first_output_pixel;
};

int64_t PixelsOf(const Window& window, int64_t WindowAxis::* side) {
  int64_t pixels = 1;
  for (const WindowAxis& axis : window) pixels *= axis.*side;
  return pixels;
}

// Returns the block of one image's outputs from `begin` to `end` along `axis`. All earlier axes
// must have size 1. Returns nothing if those outputs read only padding.
std::optional<Block> RowsOf(const Window& window, int64_t image, size_t axis, int64_t begin,
                            int64_t end) {
  const WindowAxis& whole = window[axis];
  const int64_t top = whole.Start(begin), bottom = whole.Start(end - 1) + whole.span();
  const int64_t first = std::max<int64_t>(top, 0), last = std::min(bottom, whole.input);
  if (first >= last) return std::nullopt;
  const int64_t inputs = PixelsOf(window, &WindowAxis::input);
  const int64_t outputs = PixelsOf(window, &WindowAxis::output);
  Block block = {1, window, image * inputs + first * (inputs / whole.input),
                 image * outputs + begin * (outputs / whole.output)};
  block.window[axis] = {.input = last - first,
                        .output = end - begin,
                        .kernel = whole.kernel,
                        .stride = whole.stride,
                        .dilation = whole.dilation,
                        .pad_begin = first - top,
                        .pad_end = bottom - last};
  return block;
}

// Splits the sum into blocks that are short enough for fp32. A block is some whole images, or else
// some rows of one image.
absl::StatusOr<std::vector<Block>> BlocksOf(const ConvParams& params, const Tuning& tuning) {
  const Window& window = params.window;
  const int64_t outputs = PixelsOf(window, &WindowAxis::output);
  std::vector<Block> blocks;
  if (outputs <= tuning.longest_sum_of_products) {
    ABSL_ASSIGN_OR_RETURN(const int64_t step, UnitsPerBlock(params.batch, outputs, tuning));
    for (int64_t image = 0; image < params.batch; image += step)
      blocks.push_back({std::min(step, params.batch - image), window,
                        image * PixelsOf(window, &WindowAxis::input), image * outputs});
    return blocks;
  }
  size_t axis = 0;
  while (window[axis].input == 1 && window[axis].output == 1) ++axis;
  const int64_t rows = window[axis].output;
  ABSL_ASSIGN_OR_RETURN(const int64_t step, UnitsPerBlock(rows, outputs / rows, tuning));
  for (int64_t image = 0; image < params.batch; ++image) {
    for (int64_t row = 0; row < rows; row += step) {
      if (std::optional<Block> block = RowsOf(window, image, axis, row, std::min(row + step, rows)))
        blocks.push_back(*std::move(block));
    }
  }
  if (blocks.empty()) return Unsupported("every window holds only padding");
  return blocks;
}

// oneDNN's 1x1 weight gradient gathers strided pixels into a workspace. It indexes the workspace as
// if each pixel had a whole vector of channels, and so overruns it when there are fewer.
bool OverrunsItsWorkspace(const dnnl::primitive_desc& descriptor, const ConvParams& params) {
  return absl::StrContains(descriptor.impl_info_str(), "1x1") &&
         params.inputs_per_group < kWidestVector &&
         std::ranges::any_of(params.window, [](const WindowAxis& axis) { return axis.stride > 1; });
}

// Writes the block's share of the gradient to `output`.
absl::Status AddBlock(const KernelRequest& request, ProgramBuilder& builder, const Block& block,
                      const Program::Slot& output) {
  const auto pixels_of = [&](size_t input, int64_t WindowAxis::* side, int64_t first_pixel) {
    const TensorType& type = request.type(input);
    const Part part = {
        DenseDesc(Collect(block.window, side, {block.images, type.dim(1)}), Layout::kChannelsLast),
        static_cast<size_t>(first_pixel * type.dim(1))};
    return part.In(builder.InLayout(input, DenseDesc(type.dims(), Layout::kChannelsLast)));
  };
  const Program::Slot x = pixels_of(0, &WindowAxis::input, block.first_input_pixel);
  const Program::Slot dy = pixels_of(1, &WindowAxis::output, block.first_output_pixel);
  const dnnl::memory::desc w = AnyDesc(output.desc.get_dims());
  const WindowDims window(block.window);
  constexpr dnnl::algorithm kDirect = dnnl::algorithm::convolution_direct;
  const dnnl::convolution_forward::primitive_desc forward(
      builder.engine(), dnnl::prop_kind::forward_training, kDirect, x.desc, w, dy.desc,
      window.strides, window.dilations, window.pad_begin, window.pad_end,
      ProgramBuilder::Attributes());
  dnnl::convolution_backward_weights::primitive_desc descriptor(
      builder.engine(), kDirect, x.desc, w, dy.desc, window.strides, window.dilations,
      window.pad_begin, window.pad_end, forward, ProgramBuilder::Attributes());
  while (OverrunsItsWorkspace(descriptor, request.params<ConvParams>())) {
    if (!descriptor.next_impl()) return Unsupported("oneDNN would overrun its workspace");
  }
  const Program::Slot packed = builder.Temporary(descriptor.diff_weights_desc());
  ABSL_RETURN_IF_ERROR(builder.Add(
      descriptor, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_WEIGHTS, packed}}));
  builder.AddReorder(packed, output);
  return absl::OkStatus();
}

absl::Status BuildBackward(const KernelRequest& request, ProgramBuilder& builder) {
  const auto& params = request.params<ConvParams>();
  builder.SetLayout(Layout::kChannelsLast);
  Dims dims = request.output().dims();
  Dims strides = LayoutStrides(dims, Layout::kChannelsLast);
  if (params.groups > 1) {
    dims[0] = params.outputs_per_group;
    dims.insert(dims.begin(), params.groups);
    strides.insert(strides.begin(), strides[0] * params.outputs_per_group);
  }
  const Program::Slot output = builder.Output(StridedDesc(dims, strides));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Block> blocks, BlocksOf(params, request.tuning));
  return AddBlockedSum(builder, output, std::ssize(blocks), [&](int64_t block) {
    return AddBlock(request, builder, blocks[block], output);
  });
}

}  // namespace

void RegisterConvBackwardOnednn(Registry& registry) {
  AddOneDnnKernel<BuildBackward>(registry, kConvBackwardOp);
}

}  // namespace temper
