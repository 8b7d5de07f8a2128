#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/time/clock.h"

#include "runtime/base/check.h"
#include "runtime/session/inputs.h"

// Timing for benchmarks that compare two runtimes. The runtimes take turns in one process, so that
// a machine whose speed drifts slows both alike.
namespace temper {

// Waits until the worker threads of the previous turn have stopped spinning.
inline void LetWorkersRest() { absl::SleepFor(absl::Milliseconds(100)); }

// Appends the times of `runs` runs to `milliseconds`.
template <typename Runner>
void TakeTurn(Runner& runner, const TensorMap& inputs, int runs,
              std::vector<double>& milliseconds) {
  LetWorkersRest();
  // The first run warms the caches.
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

// Times both runtimes once per iteration of `state`, and sets the counter "ratio". Returns the two
// medians in milliseconds.
std::pair<double, double> TimeInTurns(benchmark::State& state, auto& ours, auto& peer,
                                      const TensorMap& inputs, int runs) {
  std::vector<double> our_times;
  std::vector<double> peer_times;
  for ([[maybe_unused]] const auto turn : state) {
    TakeTurn(ours, inputs, runs, our_times);
    TakeTurn(peer, inputs, runs, peer_times);
    state.SetIterationTime(our_times.back() / 1000);
  }
  state.counters["ratio"] = Median(our_times) / Median(peer_times);
  return {Median(our_times), Median(peer_times)};
}

}  // namespace temper
