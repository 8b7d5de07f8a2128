#include "sanitizers/crash/watchdog.h"

#include <sys/resource.h>
#include <sys/time.h>

#include <csignal>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

#include "sanitizers/config/ignored_by_tsan.h"
#include "sanitizers/reports/describe.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/current_call.h"

namespace temper {
namespace {

struct Limits {
  absl::Duration time;
  absl::Time deadline;
  int64_t resident_bytes = 0;
};

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): read by a signal handler.
Limits limits;

[[noreturn]] void End(std::string_view kind, const std::string& cause) {
  const KernelCall* const call = LatestCall();
  Print(call == nullptr ? Finding{std::string(kind), cause}
                        : Finding{absl::StrCat(kind, ": ", KernelName(*call)),
                                  FindingDetails(cause, Describe(*call), "")});
  std::abort();
}

void OnTick(int /*signal*/) {
  const IgnoredByTsan ignored_by_tsan;
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  if (usage.ru_maxrss > limits.resident_bytes >> 10)
    End("out-of-memory",
        absl::StrCat("more than ", limits.resident_bytes >> 20, " MiB were resident"));
  if (absl::Now() > limits.deadline)
    End("hang", "still running after " + absl::FormatDuration(limits.time));
}

}  // namespace

void StartWatchdog(absl::Duration time, int64_t resident_bytes) {
  limits = {time, absl::Now() + time, resident_bytes};
  std::signal(SIGALRM, OnTick);
  const timeval tick = absl::ToTimeval(absl::Milliseconds(250));
  const itimerval timer = {tick, tick};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace temper
