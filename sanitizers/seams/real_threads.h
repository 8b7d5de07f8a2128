#pragma once

#include <cstdint>
#include <memory>

#include "runtime/base/threading.h"

namespace temper {

// A wait with this long a timeout, or a longer one, is not meant to time out.
inline constexpr absl::Duration kEndlessTimeout = absl::Seconds(1000);

// Returns the production thread seam, with short pauses at random calls so that threads interleave
// and fall asleep even on one core. `seed` decides how often they pause, and whether idle threads
// spin for the default time or not at all.
//
// With `reports_deadlocks`, a deadlock prints a finding and aborts. It takes a thread, so the
// result must be destroyed before a fork or the unloading of this code. A deadlock is not judged by
// the time that has passed, so an overloaded machine raises no alarm: each thread must be blocked
// in the seam with no timeout to come, and the kernel must show them all asleep, many times in a
// row.
//
// Every thread that uses the result must come from its Spawn, or be the one that called this.
std::shared_ptr<Threading> RealThreads(int64_t seed, bool reports_deadlocks);

}  // namespace temper
