// Loops over a tensor with a value for each channel. Highway includes this once for each target.
#if defined(TEMPER_KERNELS_HIGHWAY_CHANNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TEMPER_KERNELS_HIGHWAY_CHANNELS_INL_H
#undef TEMPER_KERNELS_HIGHWAY_CHANNELS_INL_H
#else
#define TEMPER_KERNELS_HIGHWAY_CHANNELS_INL_H
#endif

#include "kernels/backends/highway/channel_sums.h"
#include "kernels/backends/highway/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {

// Sets each vector of `y` in the lines from `begin` to `end` to `compute(elements, channels)`. Both
// arguments are functions that load the values for that vector: `elements` from a tensor shaped
// like `y`, and `channels` from an array with one value for each channel.
template <typename Compute>
HWY_INLINE void MapByChannel(const ChannelShape& shape, int64_t begin, int64_t end, float* y,
                             Compute compute) {
  const int64_t length = shape.line_length();
  const auto map_line = [&](int64_t line, auto channels_at) HWY_ATTR {
    const auto map_vector = [&](int64_t i, int64_t count) HWY_ATTR __attribute__((always_inline)) {
      const int64_t offset = line * length + i;
      StoreUpTo(compute([&](const float* x) HWY_ATTR { return LoadUpTo(x + offset, count); },
                        [&](const float* x) HWY_ATTR { return channels_at(x, i, count); }),
                y + offset, count);
    };
    int64_t i = 0;
    for (; i + kLanes <= length; i += kLanes) map_vector(i, kLanes);
    if (i < length) map_vector(i, length - i);
  };
  for (int64_t line = begin; line < end; ++line) {
    if (shape.inner == 1) {
      map_line(line, [](const float* x, int64_t i, int64_t count)
                         HWY_ATTR { return LoadUpTo(x + i, count); });
    } else {
      map_line(line, [channel = line % shape.channels](const float* x, int64_t, int64_t)
                         HWY_ATTR { return All(x[channel]); });
    }
  }
}

}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
