#pragma once

#include "repro/run/case_runner.h"

namespace temper {

Schedule DrawSchedule(Random& random);

// A neighbour of a run: the same up to some point, and then another thread or another strategy.
// `record` is empty if the run is not at hand.
Schedule MutateSchedule(const Schedule& schedule, const ScheduleRecord& record, Random& random);

}  // namespace temper
