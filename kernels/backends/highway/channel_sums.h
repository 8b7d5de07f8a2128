#pragma once

#include "runtime/op/kernel.h"

namespace temper {

// The order of a tensor's elements in memory, as [outer, channels, inner].
struct ChannelShape {
  // Returns the shape of a tensor of `elements` in `layout`. `inner` is the product of its sizes
  // after the channel axis.
  static ChannelShape Of(int64_t elements, int64_t channels, int64_t inner, Layout layout) {
    if (layout == Layout::kChannelsLast && channels > 1) inner = 1;
    return {elements / channels / inner, channels, inner};
  }

  // A line is the run of elements that vector code walks along: all channels of one position if
  // `inner` is 1, and otherwise one channel's `inner` elements.
  int64_t line_length() const { return inner == 1 ? channels : inner; }
  int64_t lines() const { return inner == 1 ? outer : outer * channels; }

  int64_t outer, channels, inner;
};

// Sums fp32 elements over all axes but the channel axis, in double and in parallel.
class ChannelSums {
 public:
  // Sets `traits.scratch_bytes` to the scratch memory that Run needs.
  ChannelSums(ChannelShape shape, const KernelRequest& request, KernelTraits& traits);

  // A tensor from which `origins[channel]` is subtracted. If `origins` is null, nothing is.
  struct Term {
    const float* elements;
    const float* origins = nullptr;
  };
  struct Totals {
    double sum;       // The sum of the first term.
    double products;  // The sum of the first term times the second.
  };
  // Calls `store` with the totals of each channel, on the calling thread.
  void Run(Term first, Term second, std::span<std::byte> scratch, ThreadPool& pool,
           absl::FunctionRef<void(int64_t channel, Totals)> store) const;

 private:
  ChannelShape shape_;
  int parts_;
};

}  // namespace temper
