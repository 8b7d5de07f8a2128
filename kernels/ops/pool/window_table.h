#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "kernels/backends/highway/float_kernel.h"
#include "kernels/common/window.h"
#include "runtime/base/limits.h"

namespace temper {

// The offsets of a pool's windows in a channels-last input, computed once for each axis. No window
// may hold only padding.
class WindowTable {
 public:
  // The input elements that a window has along one axis.
  struct Taps {
    int64_t first;  // `first` and `step` are offsets in elements.
    int64_t step;
    int64_t count;
    int64_t padded_count;
  };

  struct View {
    // Calls `visit` with the offset of each pixel of the window, in row-major order.
    template <typename Visit>
    __attribute__((always_inline)) void ForEachTap(const Visit& visit) const {
      for (int64_t d = 0; d < depth.count; ++d) {
        for (int64_t h = 0; h < height.count; ++h) {
          const int64_t row =
              image + depth.first + d * depth.step + height.first + h * height.step + width.first;
          for (int64_t w = 0; w < width.count; ++w) visit(row + w * width.step);
        }
      }
    }
    int64_t size(bool count_padding) const {
      return count_padding ? depth.padded_count * height.padded_count * width.padded_count
                           : depth.count * height.count * width.count;
    }

    int64_t image;
    Taps depth, height, width;
  };

  WindowTable(const Window& window, int64_t channels) : image_elements_(channels) {
    const WindowVolume volume = AsVolume(window);
    for (size_t i = volume.size(); i-- > 0; image_elements_ *= volume[i].input) {
      const WindowAxis& axis = volume[i];
      for (int64_t position = 0; position < axis.output; ++position) {
        const WindowAxis::Range taps = axis.Taps(position);
        const WindowAxis::Range padded =
            axis.Taps(position, -axis.pad_begin, axis.input + axis.pad_end);
        const int64_t count = taps.end - taps.begin;
        axes_[i].push_back({(axis.Start(position) + taps.begin * axis.dilation) * image_elements_,
                            count > 1 ? axis.dilation * image_elements_ : 0, count,
                            padded.end - padded.begin});
      }
    }
  }

  // Calls `visit` with the number and the window of each output pixel from `begin` to `end`. The
  // pixels are numbered through all images.
  template <typename Visit>
  __attribute__((always_inline)) void ForEachWindow(int64_t begin, int64_t end,
                                                    const Visit& visit) const {
    const auto& [depths, heights, widths] = axes_;
    for (int64_t pixel = begin; pixel < end;) {
      const int64_t row = pixel / std::ssize(widths), plane = row / std::ssize(heights);
      View view = {plane / std::ssize(depths) * image_elements_, depths[plane % std::ssize(depths)],
                   heights[row % std::ssize(heights)]};
      for (int64_t w = pixel % std::ssize(widths); w < std::ssize(widths) && pixel < end; ++w) {
        view.width = widths[w];
        visit(pixel++, view);
      }
    }
  }

 private:
  int64_t image_elements_;
  std::array<std::vector<Taps>, kMaxSpatialRank> axes_;
};

// One thread's share of a pool: some channels of some output pixels.
struct PoolPart {
  const WindowTable& windows;
  const FloatArgs& args;
  bool count_padding;
  int64_t channels;
  int64_t first_pixel, end_pixel;
  int64_t first_channel, end_channel;
};

}  // namespace temper
