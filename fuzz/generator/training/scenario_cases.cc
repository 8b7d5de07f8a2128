#include "fuzz/generator/training/scenario_cases.h"

#include <utility>

#include "fuzz/generator/training/plain_models.h"
#include "fuzz/generator/workload/schedule_mutator.h"
#include "fuzz/generator/workload/steps/runtimes.h"

namespace temper {
namespace {

Case EmptyScenarioCase(Random& random) {
  return {.expect = Expectation::kValid,
          .runtime = DrawWorkloadRuntime(random),
          .schedule = DrawSchedule(random)};
}

// A scenario is long, so its fault may come late.
void DisturbScenario(Case& c, Random& random) {
  using enum Fault::At;
  if (random.OneIn(12)) c.threads.push_back({CloseStep{.drain = random.OneIn(2)}});
  if (!random.OneIn(3)) return;
  const Fault::At at = c.graphs.empty() ? random.OneOf({kAlloc, kAlloc, kAlloc, kThread})
                                        : random.OneOf({kAlloc, kAlloc, kLaunch, kPrepare, kFile});
  c.faults = {{at, random.Between(1, at == kFile ? 16 : random.OneOf({8, 40, 200})), false}};
}

}  // namespace

Case DrawScenarioCase(const OperatorCatalog& catalog, Random& random) {
  Case c = EmptyScenarioCase(random);
  StepWeights weights = {Weight<QueueScenarioStep>(4), Weight<StoreScenarioStep>(4),
                         Weight<FileScenarioStep>(3), Weight<ClassifierScenarioStep>(1)};
  if (random.OneIn(2)) {
    c.graphs.emplace("net", DrawPlainModel(random));
    weights = {Weight<TrainerScenarioStep>(1)};
  }
  c.threads = {{StepDrawer(c, catalog, random, 1).DrawStep(weights).value()}};
  DisturbScenario(c, random);
  return c;
}

std::optional<Case> DrawGradientScenarioCase(GraphEditor editor, const OperatorCatalog& catalog) {
  if (editor.refused()) return std::nullopt;
  Random& random = editor.random();
  Case c = EmptyScenarioCase(random);
  // The scenario runs only reference kernels.
  c.runtime.device = Device::kCpu;
  c.graphs.emplace("main", editor.Finish());
  std::optional<Step> step =
      StepDrawer(c, catalog, random, 1).DrawStep({Weight<GradientScenarioStep>(1)});
  if (!step) return std::nullopt;
  c.threads = {{*std::move(step)}};
  return c;
}

}  // namespace temper
