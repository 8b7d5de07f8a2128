#include "sanitizers/seams/fault_injector.h"

#include <algorithm>

#include "runtime/base/enum_names.h"
#include "sanitizers/seams/situations.h"

namespace temper {

static_assert(Fault::kNames.size() == magic_enum::enum_count<Fault::At>());

std::string FaultInjector::ReasonFor(Fault::At at) {
  return absl::StrCat(kReasonPrefix, Fault::kNames[static_cast<size_t>(at)]);
}

bool FaultInjector::Caused(const absl::Status& status) {
  return DetailsOf(status).reason.starts_with(kReasonPrefix);
}

bool FaultInjector::Caused(const absl::Status& status, Fault::At at) {
  return HasReason(status, ReasonFor(at));
}

CallCounts FaultInjector::calls() const {
  CallCounts counts;
  std::ranges::copy(calls_, counts.begin());
  return counts;
}

absl::Status FaultInjector::Pass(Fault::At at) {
  if (!armed()) return absl::OkStatus();
  const auto seam = static_cast<size_t>(at);
  const int64_t call = calls_[seam].fetch_add(1, std::memory_order_relaxed) + 1;
  for (const Fault& fault : faults_) {
    if (fault.at != at || (fault.onwards ? call < fault.nth : call != fault.nth)) continue;
    NoteSituation("an injected fault", Fault::kNames[seam]);
    const bool shortage = at == Fault::At::kAlloc || at == Fault::At::kThread;
    // Stored cases state "injected fault" as a step's error, so that wording must stay.
    return WithReason(
        {shortage ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
         absl::StrCat("injected fault at ", Fault::kNames[seam], " ", call)},
        ReasonFor(at));
  }
  return absl::OkStatus();
}

}  // namespace temper
