// Measures the engine's overhead in two ways: per node on a chain of tiny operators, against ONNX
// Runtime; and on nine CNNs, the default engine against the inline engine.
#include <benchmark/benchmark.h>

#include "benchmarks/tiny_chain.h"
#include "benchmarks/turns.h"
#include "kernels/builtin.h"
#include "runtime/session/session.h"
#include "tests/support/peer/cnns.h"
#include "tests/support/peer/onnx_runtime.h"

namespace temper {
namespace {

constexpr int kChainNodes = 1000;

std::shared_ptr<Session> Compile(const Graph& graph, RuntimeOptions options) {
  return Session::Compile(Runtime::Create(BuiltinRegistry(), std::move(options)).value(), graph)
      .value();
}

void ChainBesideOnnxRuntime(benchmark::State& state, Placement engine) {
  const Graph graph = TinyChain(kChainNodes);
  const auto [ours, theirs] =
      TimeInTurns(state, *Compile(graph, {.threads = 1, .engine = engine}),
                  *OnnxRuntimeSession::Compile(graph, 1).value(), RandomInputs(graph), 200);
  state.counters["temper_ns_per_node"] = ours * 1e6 / kChainNodes;
  state.counters["onnxruntime_ns_per_node"] = theirs * 1e6 / kChainNodes;
}

void DefaultBesideInline(benchmark::State& state, std::string_view model, int threads) {
  const Graph graph = LoadLightCnn(model);
  std::tie(state.counters["default_ms"], state.counters["inline_ms"]) = TimeInTurns(
      state, *Compile(graph, {.threads = threads}),
      *Compile(graph, {.threads = threads, .engine = Placement::kInline}), RandomInputs(graph), 3);
}

void Register(const std::string& name, auto function, auto... arguments) {
  benchmark::RegisterBenchmark(name, function, arguments...)
      ->Iterations(9)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (int engine = 0; const std::string_view name : temper::kPlacementNames)
    temper::Register(absl::StrCat("chain/", name), temper::ChainBesideOnnxRuntime,
                     static_cast<temper::Placement>(engine++));
  for (const int threads : {1, 2}) {
    for (const std::string_view model : temper::kLightCnns)
      temper::Register(absl::StrCat(model, "/threads:", threads), temper::DefaultBesideInline,
                       model, threads);
  }
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
