#include "fuzz/generator/cluster/cluster_cases.h"

#include <span>
#include <utility>

#include "fuzz/generator/cluster/served_graphs.h"
#include "fuzz/generator/workload/schedule_mutator.h"
#include "fuzz/generator/workload/step_drawer.h"
#include "fuzz/generator/workload/steps/runtimes.h"

namespace temper {
namespace {

template <typename Scenario>
bool EditOneAction(Step& step, Random& random) {
  if (!step.Is<Scenario>()) return false;
  Scenario edited = *step.If<Scenario>();
  std::vector<std::string>& actions = edited.actions;
  if (!actions.empty() && (std::ssize(actions) > 10 || random.OneIn(2)))
    actions.erase(actions.begin() + random.Index(actions.size()));
  const std::string_view name = random.Pick(Scenario::kActions);
  const std::string action = absl::StrCat(name, " ", random.Index(10'000));
  actions.insert(actions.begin() + random.Index(actions.size() + 1), action);
  step = std::move(edited);
  return true;
}

}  // namespace

Case DrawClusterCase(const OperatorCatalog& catalog, Random& random) {
  using enum Fault::At;
  Case c{.expect = Expectation::kValid,
         .runtime = DrawWorkloadRuntime(random),
         .schedule = DrawSchedule(random)};
  // The scenarios run only reference kernels.
  c.runtime.device = Device::kCpu;
  c.runtime.tf32 = false;
  const bool serves = !random.OneIn(3);
  if (serves) c.graphs.emplace("served", DrawServedGraph(catalog, random));
  const StepWeight kind = serves ? Weight<ServerScenarioStep>(1) : Weight<ClusterScenarioStep>(1);
  c.threads = {{StepDrawer(c, catalog, random, 1).DrawStep({kind}).value()}};
  if (random.OneIn(16)) c.threads.push_back({CloseStep{.drain = random.OneIn(2)}});
  if (random.OneIn(6)) {
    const Fault::At at = random.OneOf({kAlloc, kLaunch, kLaunch, kPrepare, kThread});
    c.faults = {{at, random.Between(1, at == kThread ? 8 : serves ? 40 : 600), false}};
  }
  return c;
}

Case MutateClusterCase(const Case& parent, const OperatorCatalog& catalog, Random& random) {
  if (!parent.is_valid() || !parent.schedule || parent.threads.empty() ||
      parent.threads[0].empty() || random.OneIn(2))
    return DrawClusterCase(catalog, random);
  Case c = parent;
  c.found.reset();
  c.schedule = DrawSchedule(random);
  Step& step = c.threads[0][0];
  const bool is_edited = EditOneAction<ServerScenarioStep>(step, random) ||
                         EditOneAction<ClusterScenarioStep>(step, random);
  return is_edited ? c : DrawClusterCase(catalog, random);
}

}  // namespace temper
