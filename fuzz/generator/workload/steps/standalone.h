#pragma once

#include "fuzz/generator/workload/step_drawer.h"

// No workload draws the steps of repro/case/steps/standalone.h, since no schedule can change what
// they do. MemoryMutator gives each a case of its own.
namespace temper {

inline bool Draw(StepDrawer& /*drawer*/, PoolStep& /*step*/) { return false; }
inline bool Draw(StepDrawer& /*drawer*/, GpuPoolStep& /*step*/) { return false; }
inline bool Draw(StepDrawer& /*drawer*/, FootprintStep& /*step*/) { return false; }
inline bool Draw(StepDrawer& /*drawer*/, ValuesStep& /*step*/) { return false; }

}  // namespace temper
