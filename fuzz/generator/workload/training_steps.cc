// Draws the steps of trainers, data queues and parameter stores.

#include "fuzz/generator/workload/step_drawer.h"
#include "fuzz/generator/workload/workload_graphs.h"

namespace temper {
namespace {

using Action = Step::Action;
using enum HandleKind;

// A small epsilon would let the rounding of a gradient near 0 decide an update.
OptimizerOptions DrawOptimizer(Random& random) {
  OptimizerOptions options{.kind = static_cast<OptimizerOptions::Kind>(
                               random.Index(OptimizerOptions::kKindNames.size())),
                           .learning_rate = random.OneOf({0.1, 0.01}),
                           .epsilon = 1e-3};
  options.momentum = random.OneOf({0.0, 0.9});
  options.nesterov = options.momentum > 0 && random.OneIn(2);
  options.centered = random.OneIn(2);
  if (random.OneIn(2)) return options;
  options.decay = options.beta1 = random.OneOf({0.5, 0.8});
  options.beta2 = random.OneOf({0.7, 0.99});
  options.l1 = random.OneOf({0.0, 0.25});
  options.l2 = random.OneOf({0.0, 2.0});
  options.power = random.OneOf({-1.0, -0.25, 0.0});
  return options;
}

// Out of range for every setting that it may be given to.
void Spoil(Step& step, Random& random) {
  const auto& [key, member] = random.Pick(kOptimizerNumbers);
  step.training.optimizer.*member = key == "power" ? 0.5 : -0.5;
  step.error = key;
}

StepTraining DrawQueue(Random& random) {
  return {.examples = random.Between(3, 9),
          .epochs = random.OneOf({0, 0, 1, 2}),
          .capacity = random.Between(1, 3),
          .shuffle = !random.OneIn(3),
          .workers = random.OneOf({1, 1, 2, 3})};
}

std::optional<Dims> DrawRows(Random& random) {
  if (random.OneIn(2)) return std::nullopt;
  Dims rows(random.Index(4));
  for (int64_t& row : rows) row = random.Between(-1, 2);
  return rows;
}

// A gradient with another number of rows than the weight has, or than the push lists.
void Miscount(Step& push, const CaseGraph& source, Random& random) {
  const Port& input = random.Pick(source.graph.inputs);
  const auto data = source.data.find(input.name);
  if (data == source.data.end() || !data->second.constant) return;
  Dims dims = data->second.type.dims();
  if (push.training.rows) dims[0] = std::ssize(*push.training.rows);
  dims[0] += dims[0] > 0 ? random.OneOf({-1, 1}) : 1;
  push.inputs[input.name].type = SmallType(data->second.type.dtype(), dims);
}

}  // namespace

Steps DrawResumedTraining(const CaseRuntime& runtime, Random& random) {
  const std::string graph(kTrainableGraph);
  Step trainer{.action = Action::kTrainer,
               .graph = graph,
               .seed = random.Between(0, 3),
               .training = {DrawOptimizer(random)}};
  Step queue{.action = Action::kQueue,
             .graph = graph,
             .seed = random.Between(0, 3),
             .training = DrawQueue(random)};
  Steps steps;
  const auto live = [&](const std::string& life) {
    queue.training.from = trainer.as = "tr" + life;
    queue.as = "q" + life;
    const Step train{.action = Action::kTrain,
                     .on = {kTrainer, trainer.as},
                     .count = random.Between(1, 4),
                     .training = {.from = queue.as}};
    steps.insert(
        steps.end(),
        {trainer,
         queue,
         train,
         {.action = Action::kSave, .on = train.on, .as = "f" + life, .training = {.file = "a"}}});
    if (random.OneIn(2)) steps.push_back(train);
  };
  live("1");
  Steps ending = {{.action = Action::kDrop, .on = {kTrainer, trainer.as}},
                  {.action = Action::kDrop, .on = {kQueue, queue.as}},
                  {.action = Action::kDrop},
                  {.action = Action::kWait, .on = {kFuture, "f1"}}};
  random.Shuffle(ending);
  steps.insert(steps.end(), ending.begin(), ending.end());
  steps.push_back({.action = Action::kDrop, .on = {kFuture, "f1"}});
  steps.push_back({.action = Action::kCreate, .as = "rt2", .with = runtime});
  trainer.on = queue.on = {kRuntime, "rt2"};
  trainer.seed = 0;
  trainer.training.file = "a";
  live("2");
  return steps;
}

bool StepDrawer::FillTraining(Step& step) {
  StepTraining& training = step.training;
  Step other;
  if (step.action <= Action::kStore) {
    if (!case_.graphs.contains(kTrainableGraph)) return false;
    step.graph = kTrainableGraph;
    DrawSubject(step, {kRuntime});
    Name(step);
  }
  switch (step.action) {
    case Action::kTrainer:
      if (!random_.OneIn(3)) training.optimizer = DrawOptimizer(random_);
      if (random_.OneIn(3)) training.file = "a";
      return true;
    case Action::kQueue:
      training = DrawQueue(random_);
      if (random_.OneIn(3) && DrawSubject(other, {kTrainer}) != nullptr)
        training.from = other.on.name;
      return true;
    case Action::kStore:
      training = {.optimizer = DrawOptimizer(random_), .workers = random_.OneOf({1, 2, 2, 3})};
      if (random_.OneIn(20)) Spoil(step, random_);
      return true;
    case Action::kTrain:
      step.count = random_.Between(1, 3);
      if (DrawSubject(other, {kQueue}) == nullptr) return false;
      training.from = other.on.name;
      return DrawSubject(step, {kTrainer}) != nullptr;
    case Action::kSave:
      training.file = random_.OneOf({"a", "./a", "b"});
      if (!random_.OneIn(4)) Name(step);
      return DrawSubject(step, {kTrainer}) != nullptr;
    case Action::kReset:
      training.position = random_.Between(0, 12);
      return DrawSubject(step, {kQueue}) != nullptr;
    case Action::kPull:
      if (DrawSubject(step, {kQueue, kStore}) == nullptr) return false;
      if (step.on.kind == kStore)
        training = {.round = random_.OneOf({0, 1, 1, 2, 3}), .rows = DrawRows(random_)};
      return true;
    default: {
      const Known* const store = DrawSubject(step, {kStore});
      if (store == nullptr) return false;
      step.seed = random_.Between(0, 9);
      training = {.worker = random_.Between(0, std::max<int64_t>(store->workers - 1, 0)),
                  .rows = DrawRows(random_)};
      if (random_.OneIn(12)) Miscount(step, *store->graph, random_);
      return true;
    }
  }
}

}  // namespace temper
