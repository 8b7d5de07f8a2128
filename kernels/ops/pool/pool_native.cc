#include <array>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/pool/pool.h"
#include "runtime/op/registry.h"

// MaxPool with indices. oneDNN is not used, since it gives indices only in a format of its own.
namespace temper {
namespace {

struct Point {
  int64_t d, h, w;
};

Point OutputPoint(const WindowVolume& volume, int64_t position) {
  const int64_t height = volume[1].output;
  const int64_t width = volume[2].output;
  const int64_t row = position / width;
  return {row / height, row % height, position % width};
}

int64_t Offset(const WindowVolume& volume, const Point& at, bool column_major) {
  const auto& [depth, height, width] = volume;
  return column_major ? (at.w * height.input + at.h) * depth.input + at.d
                      : (at.d * height.input + at.h) * width.input + at.w;
}

// Returns the position of the window's first NaN, or else of its first maximum. The window must not
// be empty.
template <typename T>
Point FindMaximum(const WindowVolume& volume, const Point& output, std::span<const T> plane) {
  const auto& [depth, height, width] = volume;
  const WindowAxis::Range ds = depth.Taps(output.d), hs = height.Taps(output.h),
                          ws = width.Taps(output.w);
  const auto input_point = [&](int64_t kd, int64_t kh, int64_t kw) {
    return Point{depth.Start(output.d) + kd * depth.dilation,
                 height.Start(output.h) + kh * height.dilation,
                 width.Start(output.w) + kw * width.dilation};
  };
  Point best = input_point(ds.begin, hs.begin, ws.begin);
  auto largest = static_cast<float>(plane[Offset(volume, best, false)]);
  for (int64_t kd = ds.begin; kd < ds.end; ++kd) {
    for (int64_t kh = hs.begin; kh < hs.end; ++kh) {
      for (int64_t kw = ws.begin; kw < ws.end; ++kw) {
        const Point at = input_point(kd, kh, kw);
        const auto value = static_cast<float>(plane[Offset(volume, at, false)]);
        if (std::isnan(value)) return at;
        if (value <= largest) continue;
        largest = value;
        best = at;
      }
    }
  }
  return best;
}

template <typename T>
absl::Status MaxPoolWithIndices(const WindowVolume& volume, bool column_major,
                                const LaunchArgs& args) {
  const int64_t planes = args.inputs[0].type().Extent(0, 2);
  const int64_t input_size = args.inputs[0].elements() / planes;
  const int64_t output_size = args.outputs[0].elements() / planes;
  const std::span<T> y = args.outputs[0].mutable_data<T>();
  const std::span<int64_t> indices = args.outputs[1].mutable_data<int64_t>();
  args.pool.ParallelRanges(
      planes, input_size * int64_t{sizeof(T)}, [&](int64_t begin, int64_t end) {
        for (int64_t plane = begin; plane < end; ++plane) {
          const std::span<const T> x =
              args.inputs[0].data<T>().subspan(plane * input_size, input_size);
          for (int64_t position = 0; position < output_size; ++position) {
            const Point best = FindMaximum(volume, OutputPoint(volume, position), x);
            y[plane * output_size + position] = x[Offset(volume, best, false)];
            indices[plane * output_size + position] =
                plane * input_size + Offset(volume, best, column_major);
          }
        }
      });
  return absl::OkStatus();
}

KernelOr PrepareNativeMaxPool(const KernelRequest& request) {
  const auto& params = request.params<PoolParams>();
  const DType dtype = request.output().dtype();
  if (request.node.output(1) == kNoValue) return Unsupported("the node does not output indices");
  if (dtype != DType::kFloat32 && dtype != DType::kFloat16)
    return Unsupported("the input is ", Name(dtype));
  ABSL_RETURN_IF_ERROR(RequireFullWindows(request));
  const WindowVolume volume = AsVolume(params.window);
  const auto run =
      dtype == DType::kFloat32 ? MaxPoolWithIndices<float> : MaxPoolWithIndices<Float16>;
  return SimpleKernel([=, column_major = params.column_major](const LaunchArgs& args) {
    return run(volume, column_major, args);
  });
}

}  // namespace

void RegisterPoolNative(Registry& registry) {
  registry.AddKernel({"MaxPool", "native", KernelTier::kTuned, PrepareNativeMaxPool});
}

}  // namespace temper
