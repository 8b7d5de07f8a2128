#include "fuzz/generator/workload/resumed_training.h"

#include "fuzz/generator/workload/steps/queues.h"
#include "fuzz/generator/workload/steps/training.h"
#include "fuzz/generator/workload/workload_graphs.h"

namespace temper {

Steps DrawResumedTraining(const CaseRuntime& runtime, Random& random) {
  TrainerStep trainer{.graph = std::string(kTrainableGraph), .seed = random.Between(0, 3)};
  trainer.optimizer = DrawOptimizer(random);
  QueueStep queue{.graph = trainer.graph, .seed = random.Between(0, 3)};
  DrawQueueSettings(random, queue);
  Steps steps;
  const auto train_and_save = [&](const std::string& suffix) {
    queue.from = trainer.as = "tr" + suffix;
    queue.as = "q" + suffix;
    const TrainStep train{.trainer = trainer.as, .from = queue.as, .count = random.Between(1, 4)};
    const SaveStep save{.trainer = trainer.as, .file = "a", .as = "f" + suffix};
    steps.insert(steps.end(), {trainer, queue, train, save});
    if (random.OneIn(2)) steps.emplace_back(train);
  };
  train_and_save("1");
  Steps ending = {DropStep{{HandleKind::kTrainer, trainer.as}},
                  DropStep{{HandleKind::kQueue, queue.as}},
                  DropStep{{HandleKind::kRuntime, trainer.runtime}}, WaitStep{.future = "f1"}};
  random.Shuffle(ending);
  steps.insert(steps.end(), ending.begin(), ending.end());
  steps.emplace_back(DropStep{{HandleKind::kFuture, "f1"}});
  steps.emplace_back(CreateStep{.with = runtime, .as = "rt2"});
  trainer.runtime = queue.runtime = "rt2";
  trainer.seed = 0;  // The checkpoint must bring the first trainer's seed.
  trainer.file = "a";
  train_and_save("2");
  return steps;
}

Steps DrawOverlappingSaves(Random& random) {
  const TrainerStep trainer{.graph = std::string(kTrainableGraph), .as = "tr1"};
  QueueStep queue{.graph = trainer.graph, .as = "q1"};
  DrawQueueSettings(random, queue);
  Steps steps = {trainer, queue};
  for (int64_t save = random.Between(2, 4); save > 0; --save) {
    steps.emplace_back(SaveStep{.trainer = trainer.as,
                                .file = random.OneOf({"a", "a", "./a", "b"}),
                                .as = absl::StrCat("f", save)});
    if (save > 1)
      steps.emplace_back(TrainStep{.trainer = trainer.as, .from = queue.as, .count = 1});
  }
  return steps;
}

}  // namespace temper
