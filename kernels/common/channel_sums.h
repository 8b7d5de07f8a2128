#pragma once

#include "runtime/op/kernel.h"

namespace temper {

// Sums over all but the middle axis of fp32 elements that lie as [outer, channels, inner], in
// double.
class ChannelSums {
 public:
  // Asks for its scratch memory in `traits`.
  ChannelSums(int64_t outer, int64_t channels, int64_t inner, const ThreadPool& pool,
              KernelTraits& traits);

  struct Totals {
    double origin;  // Near the elements, so that a variance does not cancel.
    double sum;     // These two are of the distances from it.
    double squares;
  };
  // Of the first input.
  void Run(const LaunchArgs& args, bool centred,
           absl::FunctionRef<void(int64_t channel, Totals)> store) const;

 private:
  int64_t outer_, channels_, inner_;
  int parts_;
};

}  // namespace temper
