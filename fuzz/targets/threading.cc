// Fuzzes threads that compile, run, submit, wait, cancel and issue operators on shared objects.
#include "fuzz/targets/support/workload_target.h"

temper::Focus temper::TargetFocus() { return Focus::kThreading; }
