// Times nine CNNs under Temper and ONNX Runtime: cnn_benchmark [PYTHON SCRIPT] [FLAG]...
// Given a Python interpreter and openvino_runs.py, it times OpenVINO as well.
#include <benchmark/benchmark.h>

#include <cmath>
#include <iostream>
#include <map>
#include <optional>

#include "absl/strings/str_format.h"

#include "benchmarks/peer_process.h"
#include "benchmarks/turns.h"
#include "kernels/builtin.h"
#include "repro/launch/temporary_folder.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"
#include "runtime/session/session.h"
#include "tests/support/peer/cnns.h"
#include "tests/support/peer/onnx_runtime.h"

namespace temper {
namespace {

constexpr int kTurns = 7;

// Returns enough runs for a turn of at least 100 ms, so that one short stall of the host cannot
// decide the result of a small model.
int RunsPerTurn(Session& session, const TensorMap& inputs) {
  std::vector<double> milliseconds;
  TakeTurn(session, inputs, 1, milliseconds);
  return std::max(3, static_cast<int>(100 / milliseconds[0]));
}

struct PeerResults {
  std::vector<std::string> openvino;  // The command that starts OpenVINO, or empty.
  // Temper's time divided by a peer's, for each model, by peer and thread count.
  std::map<std::pair<std::string_view, int>, std::vector<double>> ratios;
};

void Compare(benchmark::State& state, std::string_view model, int threads, PeerResults* results) {
  const Graph graph = LoadLightCnn(model);
  const TensorMap inputs = RandomInputs(graph);
  const auto ours =
      Session::Compile(Runtime::Create(BuiltinRegistry(), {.threads = threads}).value(), graph)
          .value();
  const auto theirs = OnnxRuntimeSession::Compile(graph, threads).value();
  const int runs = RunsPerTurn(*ours, inputs);
  std::optional<PeerProcess> openvino;
  if (!results->openvino.empty()) {
    const TemporaryFolder folder = TemporaryFolder::Create().value();
    TEMPER_CHECK(WriteFile(folder / "model.onnx", SerializeModel(graph).value()).ok());
    openvino.emplace(Invocation{{results->openvino[0], results->openvino[1], folder / "model.onnx",
                                 absl::StrCat(threads), absl::StrCat(runs)}});
  }
  std::vector<double> our_times, their_times, openvino_times;
  for ([[maybe_unused]] const auto turn : state) {
    TakeTurn(*ours, inputs, runs, our_times);
    TakeTurn(*theirs, inputs, runs, their_times);
    state.SetIterationTime(our_times.back() / 1000);
    if (!openvino) continue;
    LetWorkersRest();
    openvino_times.push_back(openvino->Ask());
  }
  const double our_time = state.counters["temper_ms"] = Median(our_times);
  const auto report = [&](std::string_view peer, const std::vector<double>& times) {
    state.counters[absl::StrCat(peer, "_ms")] = Median(times);
    state.counters[absl::StrCat("over_", peer)] =
        results->ratios[{peer, threads}].emplace_back(our_time / Median(times));
  };
  report("onnxruntime", their_times);
  if (openvino) report("openvino", openvino_times);
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc != 3 && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  temper::PeerResults results{{argv + 1, argv + argc}};
  for (const int threads : {1, 2}) {
    for (const std::string_view model : temper::kLightCnns) {
      benchmark::RegisterBenchmark(absl::StrCat(model, "/threads:", threads), temper::Compare,
                                   model, threads, &results)
          ->Iterations(temper::kTurns)
          ->UseManualTime()
          ->Unit(benchmark::kMillisecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  for (const auto& [key, ratios] : results.ratios) {
    double log_sum = 0;
    for (const double ratio : ratios) log_sum += std::log(ratio);
    std::cerr << absl::StrFormat("Geometric mean of our time over %s's, %d threads: %.3f\n",
                                 key.first, key.second,
                                 std::exp(log_sum / static_cast<double>(ratios.size())));
  }
  return 0;
}
