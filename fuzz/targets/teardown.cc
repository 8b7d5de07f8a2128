// Handles closed and dropped at any point in the work, and processes that end in the middle of it.
#include "fuzz/targets/support/workload_target.h"

temper::Focus temper::TargetFocus() { return Focus::kTeardown; }
