#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace temper {

// From now on, ends this process with the finding "hang" after `time`, or "out-of-memory" once more
// than `resident_bytes` have been resident. Either names the kernel that runs. It takes SIGALRM,
// so it does not suit a fuzz target, and starts no thread.
void StartWatchdog(absl::Duration time, int64_t resident_bytes);

}  // namespace temper
