// Measures what the seams and the sanitizers cost the runtime. Every build has this program, so
// that overheads.py can compare the same work under each sanitizer.
#include <benchmark/benchmark.h>

#include <atomic>
#include <mutex>

#include "benchmarks/tiny_chain.h"
#include "kernels/builtin.h"
#include "kernels/testing/fill.h"
#include "runtime/onnx/model.h"
#include "runtime/op/dispatch.h"
#include "runtime/session/session.h"
#include "sanitizers/seams/scheduler/scheduler.h"

namespace temper {
namespace {

Graph Chain() { return TinyChain(1000); }
Graph SqueezeNet() {
  return LoadModel(TEMPER_ONNX_TEST_DATA "/light/light_squeezenet.onnx").value();
}

std::shared_ptr<Runtime> OneThread(std::shared_ptr<Threading> threading = SystemThreading()) {
  return Runtime::Create(BuiltinRegistry(), {.threads = 1, .threading = std::move(threading)})
      .value();
}

TensorMap InputsOf(const Graph& graph) {
  TensorMap inputs;
  for (const Port& input : graph.inputs)
    inputs[input.name] = MakeFilled(input.declared->Bind(1, 1).value(), {}).value();
  return inputs;
}

// Counts one run's calls of the thread seam, each of which is a scheduling point.
int64_t ThreadSeamCalls(const Graph& graph) {
  const auto scheduler = std::make_shared<Scheduler>(Schedule());
  const auto session = Session::Compile(OneThread(scheduler), graph).value();
  const TensorMap inputs = InputsOf(graph);
  const int64_t before = scheduler->points();
  TEMPER_CHECK(session->Run(inputs).ok());
  return scheduler->points() - before;
}

void Compile(benchmark::State& state, Graph (*make)()) {
  const Graph graph = make();
  const std::shared_ptr<Runtime> runtime = OneThread();
  for ([[maybe_unused]] const auto turn : state)
    TEMPER_CHECK(Session::Compile(runtime, graph).ok());
}

void Run(benchmark::State& state, Graph (*make)()) {
  const Graph graph = make();
  const auto session = Session::Compile(OneThread(), graph).value();
  const TensorMap inputs = InputsOf(graph);
  for ([[maybe_unused]] const auto turn : state) TEMPER_CHECK(session->Run(inputs).ok());
  state.counters["thread_seam_calls"] = static_cast<double>(ThreadSeamCalls(graph));
}

void LockThroughSeam(benchmark::State& state) {
  const std::shared_ptr<Threading> threading = SystemThreading();
  const std::unique_ptr<Monitor> monitor = threading->NewMonitor();
  for ([[maybe_unused]] const auto turn : state) const MonitorLock lock(*monitor);
}

void LockDirectly(benchmark::State& state) {
  std::mutex mutex;
  for ([[maybe_unused]] const auto turn : state) const std::scoped_lock lock(mutex);
}

void AddThroughSeam(benchmark::State& state) {
  const std::shared_ptr<Threading> threading = SystemThreading();
  AtomicCounter counter(*threading);
  for ([[maybe_unused]] const auto turn : state) benchmark::DoNotOptimize(counter.Add(1));
}

void AddDirectly(benchmark::State& state) {
  std::atomic<int64_t> counter = 0;
  for ([[maybe_unused]] const auto turn : state) benchmark::DoNotOptimize(counter.fetch_add(1));
}

// In production every method of the observer is empty, so timing any one of them is enough.
void CallKernelSeam(benchmark::State& state) {
  const std::shared_ptr<Runtime> runtime = OneThread();
  KernelObserver& observer = runtime->environment().observer;
  for ([[maybe_unused]] const auto turn : state) observer.AfterSubgraph();
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) {
  using benchmark::RegisterBenchmark;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  RegisterBenchmark("compile/squeezenet", temper::Compile, temper::SqueezeNet);
  RegisterBenchmark("run/squeezenet", temper::Run, temper::SqueezeNet);
  RegisterBenchmark("run/chain", temper::Run, temper::Chain);
  RegisterBenchmark("lock/seam", temper::LockThroughSeam);
  RegisterBenchmark("lock/direct", temper::LockDirectly);
  RegisterBenchmark("add/seam", temper::AddThroughSeam);
  RegisterBenchmark("add/direct", temper::AddDirectly);
  RegisterBenchmark("kernel/seam", temper::CallKernelSeam);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
