#pragma once

#include "fuzz/generator/workload/steps/training.h"

// Draws the steps of repro/case/steps/queues.h.
namespace temper {

inline void DrawQueueSettings(Random& random, QueueStep& step) {
  step.examples = random.Between(3, 9);
  step.epochs = random.OneOf({0, 0, 1, 2});
  step.capacity = random.Between(1, 3);
  step.shuffle = !random.OneIn(3);
  step.workers = random.OneOf({1, 1, 2, 3});
}

// The two kinds of pull share one weight: each picks among all queues and stores, and gives up if
// it gets a handle that is for the other kind.
inline bool PickForPull(StepDrawer& drawer, HandleKind kind, std::string& name) {
  HandleRef handle;
  drawer.PickHandle({HandleKind::kQueue, HandleKind::kStore}, handle);
  name = handle.name;
  return handle.kind == kind;
}

inline bool Draw(StepDrawer& drawer, QueueStep& step) {
  if (!PickTrainableGraph(drawer, step.graph, step.runtime)) return false;
  step.as = drawer.NewName(HandleKind::kQueue);
  DrawQueueSettings(drawer.random(), step);
  if (drawer.random().OneIn(3)) drawer.PickHandle(HandleKind::kTrainer, step.from);
  return true;
}

inline bool Draw(StepDrawer& drawer, PullBatchStep& step) {
  return PickForPull(drawer, HandleKind::kQueue, step.queue);
}

inline bool Draw(StepDrawer& drawer, ResetStep& step) {
  step.position = drawer.random().Between(0, 12);
  return drawer.PickHandle(HandleKind::kQueue, step.queue) != nullptr;
}

}  // namespace temper
