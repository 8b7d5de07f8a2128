#pragma once

#include <memory>

#include "repro/run/workload/engine_watch.h"

namespace temper {

// Returns a thread seam for one runtime, which passes every call on to `inner` and counts the
// runtime's live workers.
//
// With `may_fork`, it also reports each inherited monitor that a forked child locks, or destroys
// while a thread of the parent was waiting on it. Either can hang a real child, but only after a
// fork at one of a few moments.
std::shared_ptr<Threading> TrackThreads(std::shared_ptr<Threading> inner, EngineWatch& watch,
                                        RuntimeRecord& runtime, bool may_fork);

}  // namespace temper
