#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "kernels/testing/generator.h"
#include "repro/case/case.h"
#include "repro/launch/verdict.h"
#include "repro/run/run_statistics.h"
#include "repro/run/workload/workload.h"

namespace temper {

// How long a fuzzer runs one input. Several schedules share the cost of making, reading and
// serially running a workload, and a short one gets more of them. A replay begins with the same
// ones.
inline constexpr int kPointsPerInput = 1000;

// What the scheduler did with a case.
struct ScheduleRecord {
  // Under its own schedule. Of a case in a process of its own, the switches are not known.
  std::string hash;
  std::vector<Schedule::Switch> switches;
  CallCounts calls = {};
  std::vector<uint32_t> orderings;  // Under all.
};

// Runs cases, each on runtimes of its own, with every oracle on. A finding of a sanitizer, a guard
// page or the scheduler ends the process instead of returning.
class CaseRunner {
 public:
  // `listener` follows the workloads that run in this process, and `on_record` the other cases.
  explicit CaseRunner(std::shared_ptr<const Registry> registry,
                      std::shared_ptr<TraceListener> listener = nullptr,
                      RecordListener on_record = nullptr);

  // Under the case's own schedule and then, for a workload that needs no process, under a few
  // others, until `points` scheduling points have passed.
  Verdict Run(const Case& c, int64_t points = 0);

  const RunStatistics& statistics() const { return statistics_; }
  // Of the last case. It is empty unless that ran under the scheduler.
  const ScheduleRecord& last_schedule() const { return last_schedule_; }

 private:
  Verdict RunAgainstReference(const Case& c);
  Verdict RunWorkload(const Case& c, int64_t points);

  const Workshop workshop_;
  const RecordListener on_record_;
  const Generators generators_;
  const std::vector<const KernelDef*> custom_kernels_;
  const std::shared_ptr<Runtime> reference_;  // For the oracles, apart from the runtime under test.
  RunStatistics statistics_;
  ScheduleRecord last_schedule_;
};

}  // namespace temper
