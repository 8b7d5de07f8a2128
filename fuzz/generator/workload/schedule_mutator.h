#pragma once

#include "repro/run/case_runner.h"

// Draws and edits the schedules of workloads.
namespace temper {

// Returns a seeded schedule without stated switches.
Schedule DrawSchedule(Random& random);

// Mostly returns a schedule that repeats a run up to one of its switches, changes that switch, and
// then follows another strategy. `record` describes that run, or is empty if it is not known.
Schedule MutateSchedule(const Schedule& schedule, const ScheduleRecord& record, Random& random);

}  // namespace temper
