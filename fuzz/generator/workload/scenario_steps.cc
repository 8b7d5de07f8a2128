// Defines the functions of steps/scenarios.h.

#include <algorithm>

#include "fuzz/generator/workload/steps/scenarios.h"
#include "fuzz/generator/workload/steps/training.h"
#include "runtime/base/enum_names.h"
#include "runtime/train/checkpoint.h"

namespace temper {
namespace {

// Each scenario leaves some actions out, so that the others meet more often. The first kind of
// action is the ordinary one, and is never left out.
std::vector<std::string> DrawScenarioActions(std::span<const std::string_view> names, int64_t most,
                                             Random& random) {
  std::vector<std::string_view> chosen = {names[0]};
  for (const std::string_view name : names) {
    if (random.OneIn(2)) chosen.push_back(name);
  }
  std::vector<std::string> actions;
  for (int64_t left = random.Between((most + 2) / 3, most); left > 0; --left) {
    const std::string_view name = random.Pick(chosen);
    actions.push_back(absl::StrCat(name, " ", random.Index(10'000)));
  }
  return actions;
}

// Draws one or two actions that each make objects of their own.
std::vector<std::string> DrawSeparateActions(std::span<const std::string_view> names,
                                             Random& random) {
  std::vector<std::string> actions(random.Between(1, 2));
  for (std::string& action : actions) {
    const std::string_view name = random.Pick(names);
    action = absl::StrCat(name, " ", random.Index(10'000));
  }
  return actions;
}

int64_t DrawScenarioSeed(Random& random) {
  return random.OneIn(2) ? random.Between(0, 99) : static_cast<int64_t>(random.Bits());
}

}  // namespace

bool Draw(StepDrawer& drawer, TrainerScenarioStep& step) {
  if (!drawer.PickGraph(step.graph, step.runtime)) return false;
  Random& random = drawer.random();
  // Each training step is checked on its own, so even the most sensitive settings can be.
  step.optimizer = DrawOptimizer(random);
  step.optimizer.epsilon = random.OneOf({1e-8, 1e-3, 0.1});
  if (random.OneIn(8)) step.optimizer.decay = step.optimizer.beta2 = 0;
  if (step.optimizer.kind != OptimizerOptions::Kind::kSgd)
    step.optimizer.nesterov = random.OneIn(2);
  step.seed = DrawScenarioSeed(random);
  step.real_files = random.OneIn(8);
  std::vector<std::string> constants;
  const CaseGraph& source = drawer.test_case().graphs.at(step.graph);
  for (const auto& [name, tensor] : source.data) {
    if (name[0] == 'w') step.trained.push_back(name);
    if (name[0] == 'c' || name[0] == 's') constants.push_back(name);
  }
  if (random.OneIn(3)) step.classes = source.graph.outputs[0].declared->dims->back().size;
  if (step.trained.empty()) return false;
  if (random.OneIn(6)) {
    random.Shuffle(step.trained);
    step.trained.resize(random.Between(1, std::ssize(step.trained)));
    step.parameters = step.trained;
  }
  if (!constants.empty() && random.OneIn(4))
    step.also_trained = {step.trained.emplace_back(random.Pick(constants))};
  step.actions = DrawScenarioActions(TrainerScenarioStep::kActions, 8, random);
  step.actions.insert(step.actions.begin(), absl::StrCat("step ", random.Index(10'000)));
  return true;
}

bool Draw(StepDrawer& drawer, QueueScenarioStep& step) {
  Random& random = drawer.random();
  step.seed = static_cast<int64_t>(random.Bits());
  // The shuffle changes its width at each power of two.
  step.examples = random.OneIn(4) ? (1 << random.Between(2, 10)) + random.Between(-1, 1)
                                  : random.Between(1, 12);
  step.batch = random.OneIn(4) ? random.Between(1, step.examples + 1) : random.Between(1, 5);
  step.epochs = random.OneOf({0, 0, 1, 2, 3});
  step.shuffle = !random.OneIn(3);
  step.whole_batches = step.batch <= step.examples && random.OneIn(2);
  step.capacity = random.Between(1, 4);
  step.workers = random.OneOf({1, 1, 2, 3});
  step.actions = DrawScenarioActions(QueueScenarioStep::kActions, 8, random);
  return true;
}

bool Draw(StepDrawer& drawer, StoreScenarioStep& step) {
  Random& random = drawer.random();
  step.optimizer = DrawOptimizer(random);
  step.seed = random.Between(0, 9999);
  step.workers = random.OneOf({1, 2, 3, 3, 4});
  step.actions = DrawScenarioActions(StoreScenarioStep::kActions, 12, random);
  // After a finalize, nothing changes any more.
  std::ranges::stable_partition(
      std::span(step.actions).first(step.actions.size() - 1),
      [](const std::string& action) { return !action.starts_with("finalize"); });
  step.actions.insert(step.actions.begin(), absl::StrCat("round ", random.Index(10'000)));
  return true;
}

bool Draw(StepDrawer& drawer, GradientScenarioStep& step) {
  if (!drawer.PickGraph(step.graph, step.runtime)) return false;
  Random& random = drawer.random();
  const Graph& graph = drawer.test_case().graphs.at(step.graph).graph;
  const auto is_float = [&](ValueId id) {
    return id != kNoValue && graph.values[id].type && IsFloat(graph.values[id].type->dtype());
  };
  std::vector<std::string> values;
  for (const Port& input : graph.inputs) {
    if (is_float(input.value)) values.push_back(input.name);
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (is_float(id) && random.OneIn(3)) values.push_back(graph.values[id].name);
    }
  }
  step.weighted = !random.OneIn(3);
  for (const Port& output : graph.outputs) {
    if (!is_float(output.value)) continue;
    step.of.push_back(output.name);
    step.weighted = step.weighted && output.declared && output.declared->FixedDims();
  }
  if (values.empty() || step.of.empty()) return false;
  random.Shuffle(values);
  step.wrt.assign(values.begin(), values.begin() + random.Between(1, std::ssize(values)));
  random.Shuffle(step.of);
  step.of.resize(random.Between(1, std::ssize(step.of)));
  if (step.of.size() == graph.outputs.size() && random.OneIn(2)) step.of.clear();
  const std::string_view action = random.Pick(GradientScenarioStep::kActions);
  step.actions = {absl::StrCat(action, " ", random.Index(10'000))};
  return true;
}

bool Draw(StepDrawer& drawer, FileScenarioStep& step) {
  step.actions = DrawScenarioActions(FileScenarioStep::kActions, 8, drawer.random());
  return true;
}

bool Draw(StepDrawer& drawer, ClassifierScenarioStep& step) {
  Random& random = drawer.random();
  step.optimizer = DrawOptimizer(random);
  step.seed = DrawScenarioSeed(random);
  step.examples = random.Between(1, 7);
  step.batch = random.Between(step.examples > 3 ? 2 : 1, 4);
  step.epochs = random.Between(1, 3);
  step.actions = DrawScenarioActions(ClassifierScenarioStep::kActions, 4, random);
  return true;
}

bool Draw(StepDrawer& drawer, MemoryScenarioStep& step) {
  step.actions = DrawSeparateActions(MemoryScenarioStep::kActions, drawer.random());
  return true;
}

bool Draw(StepDrawer& drawer, StateScenarioStep& step) {
  Random& random = drawer.random();
  step.seed = random.Between(0, 9999);
  step.actions = DrawScenarioActions(StateScenarioStep::kActions, 8, random);
  // On a GPU, half of the actions are runs that keep their tensors there.
  for (std::string& action : step.actions) {
    if (drawer.test_case().runtime.device != Device::kCpu && random.OneIn(2))
      action = absl::StrCat(StateScenarioStep::kActions.back(), " ", random.Index(10'000));
  }
  // After a close, nothing runs any more.
  std::erase_if(step.actions, [&](const std::string& action) {
    return action.starts_with("close") && &action != &step.actions.back();
  });
  step.actions.insert(step.actions.begin(), absl::StrCat("run ", random.Index(10'000)));
  return true;
}

bool Draw(StepDrawer& drawer, CompletionScenarioStep& step) {
  Random& random = drawer.random();
  step.actions = DrawSeparateActions(CompletionScenarioStep::kActions, random);
  step.actions.push_back(absl::StrCat("callback ", random.Index(10'000)));
  return true;
}

bool Draw(StepDrawer& drawer, ReuseScenarioStep& step) {
  step.actions = DrawSeparateActions(ReuseScenarioStep::kActions, drawer.random());
  return true;
}

bool Draw(StepDrawer& drawer, ServerScenarioStep& step) {
  if (!drawer.PickGraph(step.graph, step.runtime)) return false;
  Random& random = drawer.random();
  step.max_queue = random.OneOf({1, 2, 16, 16, 16});
  step.max_batch = random.OneOf({1, 3, 8, 8, 8});
  step.concurrency = random.OneOf({1, 1, 1, 2});
  step.actions = DrawScenarioActions(ServerScenarioStep::kActions, 5, random);
  step.actions.insert(step.actions.begin(), absl::StrCat("burst ", random.Index(10'000)));
  return true;
}

bool Draw(StepDrawer& drawer, ClusterScenarioStep& step) {
  Random& random = drawer.random();
  step.optimizer = DrawOptimizer(random);
  step.seed = random.Between(0, 9999);
  step.precision = EnumName(
      random.OneOf({Precision::kFp32, Precision::kFp32, Precision::kFp16, Precision::kBf16}));
  step.workers = random.OneOf({1, 2, 2, 3});
  step.batch = random.Between(2, 2 * step.workers + 1);
  step.examples = random.Between(step.batch, 2 * step.batch);
  step.epochs = random.Between(1, 2);
  step.actions = DrawScenarioActions(ClusterScenarioStep::kActions, 6, random);
  return true;
}

// The process costs far more than the objects, so every kind is made, and there are several forks.
bool Draw(StepDrawer& drawer, ForkScenarioStep& step) {
  Random& random = drawer.random();
  std::vector<std::string_view> names(ForkScenarioStep::kActions.begin(),
                                      ForkScenarioStep::kActions.end());
  names.insert(names.end(), {"save", "save", "lock"});
  random.Shuffle(names);
  names.insert(names.end(), {"fork", random.OneOf({"lock", "save"}), "fork"});
  for (const std::string_view name : names)
    step.actions.push_back(absl::StrCat(name, " ", random.Index(10'000)));
  return true;
}

}  // namespace temper
