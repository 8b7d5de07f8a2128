#include "repro/run/workload/work_records.h"

#include <algorithm>

namespace temper {

bool History::IsInherited() const {
  return owner != nullptr ? owner->IsInherited() : record != nullptr && record->inherited;
}

bool TaskRecord::ConflictsWith(const TaskRecord& other) const {
  const auto overlap = [](const auto& a, const auto& b) {
    return std::ranges::find_first_of(a, b) != a.end();
  };
  return overlap(writes, other.writes) || overlap(writes, other.reads) ||
         overlap(reads, other.writes);
}

}  // namespace temper
