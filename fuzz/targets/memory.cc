// Fuzzes calls to the allocator, and graphs that run under tight budgets, faults and changing
// shapes.
#include "fuzz/targets/support/workload_target.h"

temper::Focus temper::TargetFocus() { return Focus::kMemory; }
