#pragma once

#include "fuzz/generator/devices.h"
#include "fuzz/generator/graph/tuning_drawer.h"
#include "fuzz/generator/history/series.h"
#include "fuzz/generator/workload/step_drawer.h"

// Draws the step of repro/case/steps/runtimes.h.
namespace temper {

inline CaseRuntime DrawWorkloadRuntime(Random& random) {
  using enum Placement;
  using enum CaseRuntime::Guard;
  CaseRuntime runtime{.threads = random.OneOf({1, 1, 2, 2, 3}),
                      .device = DrawDevice(random),
                      .engine = random.OneOf({kInline, kPooled, kPooled, kPooled, kPerDevice}),
                      .workers = random.OneOf({0, 1, 2, 2, 2, 3}),
                      .kernels = random.OneIn(12) ? KernelTier::kReference : KernelTier::kTuned,
                      .guard = random.OneIn(6) ? random.OneOf({kEnd, kStart}) : kOff};
  if (runtime.engine == kPerDevice || runtime.device != Device::kCpu)
    runtime.streams = random.Between(1, 3);
  DrawCacheCapacities(runtime, random);
  runtime.tf32 = runtime.device != Device::kCpu && random.OneIn(4);
  return WithDrawnTuning(runtime, random);
}

inline bool Draw(StepDrawer& drawer, CreateStep& step) {
  step.with = DrawWorkloadRuntime(drawer.random());
  step.as = drawer.NewName(HandleKind::kRuntime);
  return true;
}

}  // namespace temper
