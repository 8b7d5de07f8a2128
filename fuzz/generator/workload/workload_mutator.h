#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "fuzz/generator/graph/graph_editor.h"
#include "fuzz/generator/workload/custom_kernel_work.h"
#include "fuzz/generator/workload/step_weights.h"
#include "repro/run/case_runner.h"

namespace temper {

// What a fuzz target's workloads concentrate on.
enum class Focus : uint8_t { kThreading, kTeardown, kMemory, kTraining };

// Makes cases in which 2 to 4 threads share runtimes. The same arguments give the same case.
class WorkloadMutator {
 public:
  WorkloadMutator(std::shared_ptr<const Registry> registry, Focus focus);

  Case Generate(uint64_t seed) const;
  // Changes the schedule, the runtime, the faults or one step, or now and then starts afresh.
  // `record` tells how `parent` was scheduled, or is empty. A parent that is not valid, has no
  // schedule or has a process of its own gives a new case.
  Case Mutate(const Case& parent, const ScheduleRecord& record, uint64_t seed) const;
  // Now and then makes `c` a case for real threads, which runs the production thread seam.
  static void SometimesUseRealThreads(Case& c, uint64_t seed);

 private:
  int max_steps() const {
    return focus_ == Focus::kThreading ? 10 : focus_ == Focus::kTraining ? 20 : 16;
  }
  int max_nodes() const { return focus_ == Focus::kMemory ? 24 : 10; }
  // How often each kind of step is drawn: in a case without training, in one with, and in `c`.
  StepWeights Weights() const;
  StepWeights TrainingWeights() const;
  StepWeights WeightsFor(const Case& c) const;
  void AddTraining(Case& c, Random& random) const;
  CaseRuntime DrawRuntime(Random& random) const;
  std::vector<Fault> DrawFaults(Random& random) const;
  Case GenerateRacingKernels(Random& random) const;
  Case GenerateSessionScenario(Random& random) const;
  Case GenerateMeeting(Random& random) const;
  // Returns nothing unless the project has kernels of its own.
  std::optional<Case> SometimesGenerateCustomWork(Random& random) const;
  // Now and then returns a kind of case that random steps would hardly ever form: a scenario,
  // a mixed graph, divided loops, a race on one object, or nested callbacks.
  std::optional<Case> SometimesGenerateRarity(Random& random) const;
  // With `nests`, nested callbacks surely bring the exit or the fork.
  void AddProcess(Case& c, Random& random, bool nests = false) const;

  const Focus focus_;
  const std::shared_ptr<Runtime> runtime_;
  const OperatorCatalog catalog_;
  const std::vector<const Generator*> custom_generators_ = CustomGeneratorsIn(catalog_);
};

}  // namespace temper
