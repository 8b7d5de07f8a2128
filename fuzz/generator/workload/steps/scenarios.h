#pragma once

#include "fuzz/generator/workload/step_drawer.h"

// Draws the steps of repro/case/steps/scenarios.h.
namespace temper {

// The case's graph must come from DrawPlainModel.
bool Draw(StepDrawer& drawer, TrainerScenarioStep& step);
bool Draw(StepDrawer& drawer, QueueScenarioStep& step);
bool Draw(StepDrawer& drawer, StoreScenarioStep& step);
// The values of the case's graph must have their types, as a GraphEditor leaves them.
bool Draw(StepDrawer& drawer, GradientScenarioStep& step);
bool Draw(StepDrawer& drawer, FileScenarioStep& step);
bool Draw(StepDrawer& drawer, ClassifierScenarioStep& step);
bool Draw(StepDrawer& drawer, MemoryScenarioStep& step);
bool Draw(StepDrawer& drawer, ForkScenarioStep& step);
bool Draw(StepDrawer& drawer, StateScenarioStep& step);
bool Draw(StepDrawer& drawer, CompletionScenarioStep& step);
bool Draw(StepDrawer& drawer, ReuseScenarioStep& step);
bool Draw(StepDrawer& drawer, ServerScenarioStep& step);
bool Draw(StepDrawer& drawer, ClusterScenarioStep& step);

}  // namespace temper
