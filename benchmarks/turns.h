#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/time/clock.h"

#include "runtime/session/inputs.h"

// Rivals take turns in one process, so that a machine whose speed drifts slows them alike.
namespace temper {

// Lets a rival's workers stop spinning.
inline void LetWorkersRest() { absl::SleepFor(absl::Milliseconds(100)); }

// Adds the times of `runs` runs, in milliseconds.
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

// Reports the ratio, and returns the two medians in milliseconds.
std::pair<double, double> Race(benchmark::State& state, auto& ours, auto& rival,
                               const TensorMap& inputs, int runs) {
  std::vector<double> our_times;
  std::vector<double> rival_times;
  for ([[maybe_unused]] const auto turn : state) {
    TakeTurn(ours, inputs, runs, our_times);
    TakeTurn(rival, inputs, runs, rival_times);
    state.SetIterationTime(our_times.back() / 1000);
  }
  state.counters["ratio"] = Median(our_times) / Median(rival_times);
  return {Median(our_times), Median(rival_times)};
}

// Reports both medians too, and returns our time over ONNX Runtime's.
double RaceOnnxRuntime(benchmark::State& state, auto& ours, auto& theirs, const TensorMap& inputs,
                       int runs) {
  std::tie(state.counters["temper_ms"], state.counters["onnxruntime_ms"]) =
      Race(state, ours, theirs, inputs, runs);
  return state.counters["ratio"];
}

}  // namespace temper
