#include "sanitizers/seams/fault_injector.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace temper {
namespace {

constexpr std::string_view kMark = "injected fault";

}  // namespace

bool FaultInjector::Caused(const absl::Status& status) {
  return absl::StrContains(status.message(), kMark);
}

bool FaultInjector::Caused(const absl::Status& status, Fault::At at) {
  return absl::StrContains(status.message(),
                           absl::StrCat(kMark, " at ", Fault::kNames[static_cast<size_t>(at)]));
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
    const bool shortage = at == Fault::At::kAlloc || at == Fault::At::kThread;
    return {shortage ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
            absl::StrCat(kMark, " at ", Fault::kNames[seam], " ", call)};
  }
  return absl::OkStatus();
}

}  // namespace temper
