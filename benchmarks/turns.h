#pragma once

#include <algorithm>
#include <vector>

#include "absl/time/clock.h"

#include "runtime/session/inputs.h"

// Rivals take turns in one process, so that a machine whose speed drifts slows them alike.
namespace temper {

// Adds the times of `runs` runs, in milliseconds.
template <typename Runner>
void TakeTurn(Runner& runner, const TensorMap& inputs, int runs,
              std::vector<double>& milliseconds) {
  // Lets a rival's workers stop spinning. The first run then warms the caches.
  absl::SleepFor(absl::Milliseconds(100));
  for (int run = 0; run <= runs; ++run) {
    const absl::Time start = absl::Now();
    TEMPER_CHECK(runner.Run(inputs).ok());
    if (run > 0) milliseconds.push_back(absl::ToDoubleMilliseconds(absl::Now() - start));
  }
}

inline double Median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace temper
