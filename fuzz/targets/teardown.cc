// Fuzzes workloads that close or drop handles, or end their process, while work is in flight.
#include "fuzz/targets/support/workload_target.h"

temper::Focus temper::TargetFocus() { return Focus::kTeardown; }
