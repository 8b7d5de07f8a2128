// Compares the memory pool with malloc, the planning times of a short and a long graph, and the
// peak memory and load time of nine CNNs with ONNX Runtime's.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>

#include "benchmarks/tiny_chain.h"
#include "benchmarks/turns.h"
#include "kernels/builtin.h"
#include "kernels/testing/random.h"
#include "repro/launch/process.h"
#include "repro/launch/temporary_folder.h"
#include "runtime/base/file.h"
#include "runtime/memory/system_memory.h"
#include "runtime/onnx/model.h"
#include "runtime/session/session.h"
#include "tests/support/peer/cnns.h"
#include "tests/support/peer/onnx_runtime.h"
#include "tests/support/peer/plan_sizes.h"

namespace temper {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr int kCnnThreads = 2;

double Milliseconds(absl::FunctionRef<void()> work) {
  const absl::Time start = absl::Now();
  work();
  return absl::ToDoubleMilliseconds(absl::Now() - start);
}

// Each thread keeps 32 blocks of 2^`low` to 2^`high` bytes, replaces one at random, and writes to
// each of its pages, as a kernel would. Returns nanoseconds per block.
template <typename Allocate>
double TimeAllocations(int threads, int low, int high, Allocate allocate) {
  constexpr size_t kPageBytes = 4096;
  const int rounds = high > 16 ? 2'000 : 100'000;
  const auto churn = [&](int seed) {
    Random random(seed);
    std::array<decltype(allocate(1)), 32> held;
    for (int round = 0; round < rounds; ++round) {
      const size_t scale = size_t{1} << random.Between(low, high - 1);
      const size_t bytes = scale + random.Index(scale);
      auto& block = random.Pick(held) = allocate(bytes);
      for (size_t i = 0; i < bytes; i += kPageBytes)
        benchmark::DoNotOptimize(block.get()[i] = std::byte{1});
    }
  };
  return 1e6 / rounds * Milliseconds([&] {
           std::vector<std::jthread> others;
           for (int seed = 1; seed < threads; ++seed) others.emplace_back(churn, seed);
           churn(0);
         });
}

struct Free {
  void operator()(std::byte* block) const { std::free(block); }
};

void PoolBesideMalloc(benchmark::State& state, int threads, int low, int high) {
  const auto pool = Allocator::Create(SystemMemory(), SystemThreading()).value();
  const auto from_malloc = [](size_t bytes) {
    return std::unique_ptr<std::byte, Free>(static_cast<std::byte*>(std::malloc(bytes)));
  };
  std::vector<double> ours;
  std::vector<double> theirs;
  for ([[maybe_unused]] const auto turn : state) {
    ours.push_back(TimeAllocations(threads, low, high,
                                   [&](size_t bytes) { return pool->Allocate(bytes, 1)->data; }));
    theirs.push_back(TimeAllocations(threads, low, high, from_malloc));
  }
  state.counters = {{"pool_ns", Median(ours)},
                    {"malloc_ns", Median(theirs)},
                    {"ratio", Median(ours) / Median(theirs)}};
}

void LongChainBesideShort(benchmark::State& state) {
  const std::array models = {SerializeModel(TinyChain(10'000)).value(),
                             SerializeModel(TinyChain(100'000)).value()};
  const auto runtime = Runtime::Create(BuiltinRegistry()).value();
  std::array<std::vector<double>, 2> times;
  for ([[maybe_unused]] const auto turn : state) {
    for (size_t i = 0; i < models.size(); ++i)
      times[i].push_back(Milliseconds(
          [&] { TEMPER_CHECK(Session::Compile(runtime, ParseModel(models[i]).value()).ok()); }));
  }
  state.counters = {{"ms_10k", Median(times[0])},
                    {"ms_100k", Median(times[1])},
                    {"ratio", Median(times[1]) / Median(times[0])}};
}

// Runs in a child process. Loads a model, runs it twice, and prints the load time in milliseconds
// and the peak resident memory in KiB. `interface` is a model with the same inputs and no weights.
int ReportPeak(std::string_view who, const std::filesystem::path& model,
               const std::filesystem::path& interface) {
  const TensorMap inputs = RandomInputs(LoadModel(interface).value());
  const absl::Time start = absl::Now();
  const auto run = [&](const auto& session) {
    std::cout << absl::ToDoubleMilliseconds(absl::Now() - start) << ' ';
    TEMPER_CHECK(session->Run(inputs).ok() && session->Run(inputs).ok());
  };
  if (who == "temper") {
    const auto runtime = Runtime::Create(BuiltinRegistry(), {.threads = kCnnThreads}).value();
    run(Session::Compile(runtime, LoadModel(model, runtime->allocator().get()).value()).value());
  } else {
    run(OnnxRuntimeSession::Load(model, kCnnThreads));
  }
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  std::cout << word;
  return 0;
}

void CnnMemory(benchmark::State& state, std::string_view name) {
  Graph graph = LoadLightCnn(name);
  const auto sizes = std::make_shared<PlanSizes>();
  const auto runtime =
      Runtime::Create(BuiltinRegistry(), {.threads = kCnnThreads, .observer = sizes}).value();
  TEMPER_CHECK(Session::Compile(runtime, graph).value()->Run(RandomInputs(graph)).ok());
  state.counters = {{"arena_MiB", static_cast<double>(sizes->arena_bytes) / kMebibyte},
                    {"over_bound", sizes->ratio()}};

  const TemporaryFolder folder = TemporaryFolder::Create().value();
  TEMPER_CHECK(WriteFile(folder / "model.onnx", SerializeModel(graph).value()).ok());
  GraphBuilder interface(graph.opset);
  for (const Port& input : graph.inputs) interface.AddInput(input.name, *input.declared);
  TEMPER_CHECK(WriteFile(folder / "inputs.onnx", SerializeModel(interface.Build()).value()).ok());
  std::map<std::string, std::vector<double>> samples;
  for ([[maybe_unused]] const auto turn : state) {
    for (const std::string who : {"temper", "onnxruntime"}) {
      const Invocation child{
          {"/proc/self/exe", "--peak", who, folder / "model.onnx", folder / "inputs.onnx"}};
      std::istringstream report(RunProcess(child, absl::Minutes(5)).value().output);
      report >> samples[who + "_load_ms"].emplace_back() >> samples[who + "_MiB"].emplace_back();
      samples[who + "_MiB"].back() /= 1024;
    }
  }
  for (const auto& [counter, values] : samples) state.counters[counter] = Median(values);
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  if (argc == 5 && std::string_view(argv[1]) == "--peak")
    return temper::ReportPeak(argv[2], argv[3], argv[4]);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const int threads : {1, 2}) {
    benchmark::RegisterBenchmark(absl::StrCat("pool/64B-16KiB/threads:", threads),
                                 temper::PoolBesideMalloc, threads, 6, 14)
        ->Iterations(9);
    benchmark::RegisterBenchmark(absl::StrCat("pool/64KiB-8MiB/threads:", threads),
                                 temper::PoolBesideMalloc, threads, 16, 23)
        ->Iterations(9);
  }
  benchmark::RegisterBenchmark("chain", temper::LongChainBesideShort)->Iterations(7);
  for (const std::string_view model : temper::kLightCnns)
    benchmark::RegisterBenchmark(absl::StrCat("cnn/", model), temper::CnnMemory, model)
        ->Iterations(5);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
