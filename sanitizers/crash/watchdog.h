#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace temper {

// Ends this process with the finding "hang" once `time` has passed, or with "out-of-memory" once
// more than `resident_bytes` have been resident. Either finding names the running kernel, if any.
// The watchdog starts no thread. It uses SIGALRM, as libFuzzer does, so a fuzz target cannot use
// it.
void StartWatchdog(absl::Duration time, int64_t resident_bytes);

}  // namespace temper
