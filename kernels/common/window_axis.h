#pragma once

#include <algorithm>
#include <cstdint>

namespace temper {

// One spatial axis of the sliding window of a convolution or a pool. A tap is one element of the
// kernel. nvcc reads this file too, so it includes nothing of Temper's; device code may use only
// the fields.
//
// For example, with input = 5, kernel = 3, stride = 2 and pad_begin = 1, the window of output
// position 0 starts at -1, and only its taps 1 and 2 lie in the input.
struct WindowAxis {
  // The taps from `begin` up to `end`.
  struct Range {
    bool empty() const { return begin == end; }

    int64_t begin;
    int64_t end;
  };

  // The length of the input that one window covers, including the gaps of a dilation.
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  // Returns where the window of the output `position` starts in the input, which is negative inside
  // the padding.
  int64_t Start(int64_t position) const { return position * stride - pad_begin; }
  // Returns the taps of that window that fall in [low, high), or by default in the input.
  Range Taps(int64_t position, int64_t low, int64_t high) const;
  Range Taps(int64_t position) const { return Taps(position, 0, input); }
  // How far the last window reaches past the end padding, as it may with ceil_mode.
  int64_t overhang() const {
    return std::max<int64_t>(Start(output - 1) + span() - input - pad_end, 0);
  }

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
};

}  // namespace temper
