#include "fuzz/generator/workload/schedule_mutator.h"

#include <algorithm>

namespace temper {
namespace {

constexpr size_t kMaxSwitches = 200;
constexpr int64_t kLikelyThreads = 8;

}  // namespace

Schedule DrawSchedule(Random& random) { return Schedule::Seeded(random.Between(0, 999'999)); }

Schedule MutateSchedule(const Schedule& schedule, const ScheduleRecord& record, Random& random) {
  Schedule next = DrawSchedule(random);
  std::vector<Schedule::Switch> switches =
      record.switches.empty() ? schedule.switches : record.switches;
  if (switches.empty() || random.OneIn(3)) return next;
  switches.resize(std::min(switches.size(), kMaxSwitches));
  const auto chosen = switches.begin() + random.Index(switches.size());
  const int64_t previous = chosen == switches.begin() ? 0 : std::prev(chosen)->point;
  switch (random.Index(4)) {
    case 0:  // The switch comes sooner.
      chosen->point = random.Between(previous + 1, chosen->point);
      break;
    case 1:  // The switch comes later.
      chosen->point += random.Between(1, 12);
      break;
    case 2:
      chosen->thread = random.Between(1, kLikelyThreads);
      break;
    default:
      break;
  }
  next.switches.assign(switches.begin(), std::next(chosen));
  if (random.OneIn(4)) next = {Schedule::Strategy::kStay, 0, std::move(next.switches)};
  return next;
}

}  // namespace temper
