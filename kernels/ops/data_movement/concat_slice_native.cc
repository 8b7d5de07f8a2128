#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/data_movement/concat_slice.h"
#include "runtime/op/registry.h"

// A parallel Concat that keeps the channels-last layout between convolutions.
namespace temper {
namespace {

KernelOr PrepareNativeConcat(const KernelRequest& request) {
  const TensorType& type = request.output();
  if (type.empty()) return Unsupported("the output is empty");
  const bool any_last = std::ranges::any_of(
      request.inputs, [](const Operand& input) { return input.layout == Layout::kChannelsLast; });
  const Layout layout = any_last ? Layout::kChannelsLast : Layout::kPlain;
  const Dims physical = PhysicalDims(type.dims(), layout);
  const int axis = PhysicalAxis(request.params<AxisParams>().axis, type.rank(), layout);
  const int64_t rows =
      std::accumulate(physical.begin(), physical.begin() + axis, int64_t{1}, std::multiplies());

  const auto concatenate = [rows](const LaunchArgs& args) {
    const std::span<std::byte> y = args.outputs[0].mutable_bytes();
    const int64_t row_bytes = std::ssize(y) / rows;
    args.pool.ParallelRanges(rows, row_bytes, [&](int64_t begin, int64_t end) {
      std::byte* column = y.data();
      for (const Tensor& input : args.inputs) {
        const size_t bytes = input.bytes().size() / rows;
        for (int64_t row = begin; row < end; ++row)
          std::memcpy(column + row * row_bytes, input.bytes().data() + row * bytes, bytes);
        column += bytes;
      }
    });
    return absl::OkStatus();
  };
  return SimpleKernel(concatenate,
                      {layout, std::vector(request.inputs.size(), KernelTraits::Input::kInLayout)});
}

}  // namespace

void RegisterConcatSliceNative(Registry& registry) {
  registry.AddKernel({"Concat", "native", KernelTier::kTuned, PrepareNativeConcat});
}

}  // namespace temper
