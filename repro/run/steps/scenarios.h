#pragma once

#include "repro/run/workload/step_context.h"

// Takes the steps of repro/case/steps/scenarios.h. Each has a file in repro/run/scenarios/, or in
// repro/run/cluster/.
namespace temper {

HandleOr Take(const StepContext& context, const TrainerScenarioStep& step);
HandleOr Take(const StepContext& context, const QueueScenarioStep& step);
HandleOr Take(const StepContext& context, const StoreScenarioStep& step);
HandleOr Take(const StepContext& context, const GradientScenarioStep& step);
HandleOr Take(const StepContext& context, const FileScenarioStep& step);
HandleOr Take(const StepContext& context, const ClassifierScenarioStep& step);
HandleOr Take(const StepContext& context, const MemoryScenarioStep& step);
HandleOr Take(const StepContext& context, const ForkScenarioStep& step);
HandleOr Take(const StepContext& context, const StateScenarioStep& step);
HandleOr Take(const StepContext& context, const CompletionScenarioStep& step);
HandleOr Take(const StepContext& context, const ReuseScenarioStep& step);
HandleOr Take(const StepContext& context, const ServerScenarioStep& step);
HandleOr Take(const StepContext& context, const ClusterScenarioStep& step);

}  // namespace temper
