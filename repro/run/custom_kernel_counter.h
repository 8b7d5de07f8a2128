#pragma once

#include <memory>
#include <span>

#include "repro/run/run_statistics.h"
#include "runtime/op/kernel_observer.h"

namespace temper {

// Returns an observer that passes every call on to `inner`, and notes in `statistics` the launches
// of `kernels` and their reasons to decline. It serves one run at a time.
std::shared_ptr<KernelObserver> CountCustomKernels(std::span<const KernelDef* const> kernels,
                                                   RunStatistics& statistics,
                                                   std::shared_ptr<KernelObserver> inner);

}  // namespace temper
