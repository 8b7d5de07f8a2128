#pragma once

#include <cstdint>
#include <memory>

#include "fuzz/generator/workload/step_drawer.h"
#include "repro/run/case_runner.h"

namespace temper {

// What a target's workloads dwell on.
enum class Focus : uint8_t { kThreading, kTeardown, kMemory, kTraining };

// Makes cases in which 2 to 4 threads share runtimes. Results depend on the arguments alone.
class WorkloadMutator {
 public:
  WorkloadMutator(std::shared_ptr<const Registry> registry, Focus focus);

  Case Generate(uint64_t seed) const;
  // `record` tells how `parent` was scheduled, or is empty. A case that it did not make gives a new
  // one.
  Case Mutate(const Case& parent, const ScheduleRecord& record, uint64_t seed) const;

 private:
  int max_steps() const {
    return focus_ == Focus::kThreading ? 10 : focus_ == Focus::kTraining ? 20 : 16;
  }
  int max_nodes() const { return focus_ == Focus::kMemory ? 24 : 10; }
  ActionWeights Weights(const Case& c) const;
  ActionWeights Weights() const;
  void AddTraining(Case& c, Random& random) const;
  CaseRuntime DrawRuntime(Random& random) const;
  std::vector<Fault> DrawFaults(Random& random) const;
  Case GenerateRacingKernels(Random& random) const;
  void AddProcess(Case& c, Random& random) const;

  const Focus focus_;
  const std::shared_ptr<Runtime> runtime_;
  const Grammar grammar_;
};

}  // namespace temper
