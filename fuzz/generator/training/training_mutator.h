#pragma once

#include "fuzz/generator/workload/workload_mutator.h"

namespace temper {

// Makes two kinds of case: a small graph with its gradients, and a workload that saves, drops and
// resumes a trainer. Results depend on the arguments alone.
class TrainingMutator {
 public:
  explicit TrainingMutator(const std::shared_ptr<const Registry>& registry);

  Case Generate(uint64_t seed) const;
  Case GenerateLarge(uint64_t seed) const;
  // `record` is as for the WorkloadMutator.
  Case Mutate(const Case& parent, const ScheduleRecord& record, uint64_t seed) const;

  // Only operators that have a gradient are in use.
  const Grammar& grammar() const { return grammar_; }

  // Gives each output a random weight, since a plain sum hides most mistakes.
  static Case GradientCase(GraphEditor editor, CaseRuntime runtime, std::string_view name = "main");

 private:
  const WorkloadMutator workloads_;
  const std::shared_ptr<Runtime> runtime_;
  Grammar grammar_;
};

}  // namespace temper
