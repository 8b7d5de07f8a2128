#pragma once

#include "runtime/op/kernel.h"

namespace temper {

// Elements that lie as [outer, channels, inner].
struct ChannelShape {
  // Of a tensor of `elements` in `layout`, whose plain form has `inner` elements behind each
  // channel.
  static ChannelShape Of(int64_t elements, int64_t channels, int64_t inner, Layout layout) {
    if (layout == Layout::kChannelsLast && channels > 1) inner = 1;
    return {elements / channels / inner, channels, inner};
  }

  // A line is what vector code walks along: all channels of one place, or else one channel's
  // `inner` elements.
  int64_t line_length() const { return inner == 1 ? channels : inner; }
  int64_t lines() const { return inner == 1 ? outer : outer * channels; }

  int64_t outer, channels, inner;
};

// Sums of fp32 elements over all but the channels' axis, in double.
class ChannelSums {
 public:
  // Asks for its scratch memory in `traits`.
  ChannelSums(ChannelShape shape, const ThreadPool& pool, KernelTraits& traits);

  // A tensor, less a value for each channel. Without origins, those are 0.
  struct Term {
    const float* elements;
    const float* origins = nullptr;
  };
  struct Totals {
    double sum;       // Of the first term.
    double products;  // Of the first term times the second.
  };
  void Run(Term first, Term second, std::span<std::byte> scratch, ThreadPool& pool,
           absl::FunctionRef<void(int64_t channel, Totals)> store) const;

 private:
  ChannelShape shape_;
  int parts_;
};

}  // namespace temper
