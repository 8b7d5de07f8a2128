#include <limits>

#include "kernels/backends/highway/float_kernel.h"
#include "kernels/backends/highway/row_sums.h"
#include "kernels/backends/highway/target.h"
#include "kernels/ops/pool/pool.h"
#include "kernels/ops/pool/window_table.h"
#include "runtime/base/status.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/pool/pool_highway.cc"
#include "hwy/foreach_target.h"

#include "kernels/backends/highway/floats-inl.h"

// The pools that oneDNN gets wrong. Its maximum loses a NaN and never gives -infinity, and its
// average adds up a window of any size in fp32. The layout is channels-last, and vectors run along
// the channels.
HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

using View = WindowTable::View;

// Finds a window's maxima in `count` channels, which fill `kVectors` vectors. Only the last vector
// may be partial.
template <int kVectors>
HWY_INLINE void FindMaxima(const View& window, const float* x, float* y, int64_t count) {
  Floats largest[kVectors];
  hn::Mask<FloatTag> has_nan[kVectors];
  for (int i = 0; i < kVectors; ++i) {
    largest[i] = All(-std::numeric_limits<float>::infinity());
    has_nan[i] = hn::MaskFalse(kFloats);
  }
  window.ForEachTap([&](int64_t tap) HWY_ATTR {
#pragma clang loop unroll(full)
    for (int i = 0; i < kVectors; ++i) {
      const Floats value = LoadUpTo(x + tap + i * kLanes, count - i * kLanes);
      largest[i] = hn::Max(largest[i], value);
      has_nan[i] = hn::Or(has_nan[i], hn::IsNaN(value));
    }
  });
#pragma clang loop unroll(full)
  for (int i = 0; i < kVectors; ++i)
    StoreUpTo(hn::IfThenElse(has_nan[i], hn::NaN(kFloats), largest[i]), y + i * kLanes,
              count - i * kLanes);
}

HWY_FLATTEN void MaxPool(const PoolPart& part) {
  const float* const x = part.args.in[0].data();
  const int64_t end = part.end_channel;
  part.windows.ForEachWindow(part.first_pixel, part.end_pixel,
                             [&](int64_t pixel, const View& window) HWY_ATTR {
                               float* const y = &part.args.out[0][pixel * part.channels];
                               int64_t c = part.first_channel;
                               for (; c + 4 * kLanes <= end; c += 4 * kLanes)
                                 FindMaxima<4>(window, x + c, y + c, 4 * kLanes);
                               for (; c < end; c += kLanes)
                                 FindMaxima<1>(window, x + c, y + c, end - c);
                             });
}

HWY_FLATTEN void AveragePool(const PoolPart& part) {
  const float* const x = part.args.in[0].data();
  const int64_t end = part.end_channel;
  part.windows.ForEachWindow(
      part.first_pixel, part.end_pixel, [&](int64_t pixel, const View& window) HWY_ATTR {
        const WideFloats divisor(static_cast<double>(window.size(part.count_padding)));
        for (int64_t c = part.first_channel; c < end; c += kLanes) {
          WideFloats sum;
          window.ForEachTap([&](int64_t tap) HWY_ATTR {
            sum = sum + WideFloats(LoadUpTo(x + tap + c, end - c));
          });
          StoreUpTo((sum / divisor).Narrowed(), &part.args.out[0][pixel * part.channels + c],
                    end - c);
        }
      });
}

// Adds each window's gradient to the input gradient of its first NaN, or else of its first maximum.
HWY_FLATTEN void MaxPoolBackward(const PoolPart& part) {
  const float* const x = part.args.in[0].data();
  float* const dx = part.args.out[0].data();
  const int64_t end = part.end_channel;
  part.windows.ForEachWindow(
      part.first_pixel, part.end_pixel, [&](int64_t pixel, const View& window) HWY_ATTR {
        for (int64_t c = part.first_channel; c < end; c += kLanes) {
          const Floats y = LoadUpTo(&part.args.in[1][pixel * part.channels + c], end - c);
          Floats unplaced = LoadUpTo(&part.args.in[2][pixel * part.channels + c], end - c);
          window.ForEachTap([&](int64_t tap) HWY_ATTR {
            const Floats value = LoadUpTo(x + tap + c, end - c);
            const auto chosen = hn::Or(value == y, hn::IsNaN(value));
            StoreUpTo(LoadUpTo(dx + tap + c, end - c) + hn::IfThenElseZero(chosen, unplaced),
                      dx + tap + c, end - c);
            unplaced = hn::IfThenZeroElse(chosen, unplaced);
          });
        }
      });
}

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {
namespace {

// Returns a kernel that divides `pool` among the threads. `y` is the type of the pool's result, of
// which `unit` consecutive pixels always go to the same thread.
KernelOr PoolKernel(const KernelRequest& request, const TensorType& y, int64_t unit,
                    void (*pool)(const PoolPart&)) {
  const auto& params = request.params<PoolParams>();
  ABSL_RETURN_IF_ERROR(RequireFullWindows(request));
  if (y.empty()) return Unsupported("the pool's output is empty");
  const int64_t channels = y.dim(1), units = y.elements() / channels / unit;
  // The channels are divided among the threads only if there are too few pixels.
  const int64_t width = request.tuning.pool_slice_channels;
  const int64_t slices = units >= request.pool.threads() ? 1 : (channels + width - 1) / width;
  const int64_t slice = slices == 1 ? channels : width;
  const int64_t bytes = unit * slice * LargestWindow(params.window) * int64_t{sizeof(float)};
  const auto run = [=, windows = WindowTable(params.window, channels),
                    count_padding = params.count_padding,
                    is_backward = IsInternalOp(request.node.op)](const FloatArgs& args) {
    if (is_backward) std::ranges::fill(args.out[0], 0);
    args.pool.ParallelRanges(slices == 1 ? units : slices, slices == 1 ? bytes : bytes * units,
                             [&](int64_t begin, int64_t end) {
                               if (slices == 1)
                                 return pool({windows, args, count_padding, channels, begin * unit,
                                              end * unit, 0, channels});
                               pool({windows, args, count_padding, channels, 0, units * unit,
                                     begin * slice, std::min(end * slice, channels)});
                             });
  };
  return FloatKernel(
      request, run,
      {Layout::kChannelsLast, std::vector(request.inputs.size(), KernelTraits::Input::kInLayout)});
}

KernelOr PrepareMax(const KernelRequest& request) {
  if (request.node.output(1) != kNoValue) return Unsupported("the node also outputs indices");
  return PoolKernel(request, request.output(), 1, TEMPER_VECTOR_CODE(MaxPool));
}

KernelOr PrepareAverage(const KernelRequest& request) {
  if (request.node.op == "GlobalAveragePool" && request.inputs[0].layout == Layout::kPlain) {
    const int64_t plane = request.type(0).Extent(2, request.type(0).rank());
    return RowSumKernel(request, plane, static_cast<double>(plane));
  }
  return PoolKernel(request, request.output(), 1, TEMPER_VECTOR_CODE(AveragePool));
}

// Windows overlap, so one thread takes a whole image.
KernelOr PrepareMaxBackward(const KernelRequest& request) {
  const TensorType& y = request.type(1);
  if (MostWindowsPerElement(request.params<PoolParams>().window) > request.tuning.longest_sum)
    return Unsupported("an element may lie in too many windows for a sum in fp32");
  return PoolKernel(request, y, y.Extent(2, y.rank()), TEMPER_VECTOR_CODE(MaxPoolBackward));
}

}  // namespace

void RegisterPoolHighway(Registry& registry) {
  for (const char* op : {"MaxPool", "GlobalMaxPool"}) AddHighwayKernel(registry, op, PrepareMax);
  for (const char* op : {"AveragePool", "GlobalAveragePool"})
    AddHighwayKernel(registry, op, PrepareAverage);
  AddHighwayKernel(registry, kMaxPoolBackwardOp, PrepareMaxBackward);
}

}  // namespace temper
#endif
