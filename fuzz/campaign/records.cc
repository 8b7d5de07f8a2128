#include "fuzz/campaign/records.h"

#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

#include "repro/launch/builds.h"
#include "runtime/base/enum_names.h"

namespace temper {

std::string_view Name(FindingStatus status) { return EnumName(status); }

double SecondsNow() { return absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()); }

RunLog NewRunLog() {
  const double now = SecondsNow();
  return {.id = absl::StrCat(absl::FormatTime("%Y%m%d-%H%M%S-", absl::Now(), absl::UTCTimeZone()),
                             absl::Hex(std::random_device()(), absl::kZeroPad8)),
          .started = now,
          .ended = now,
          .libraries = LibraryVersions()};
}

int FindingRecord::CleanReplaysNeeded() const {
  constexpr double kRisk = 0.01;
  if (failures <= 0 || failures > runs) return 0;
  // A few replays give only a rough failure rate, so this lowers it as if two more had passed.
  const double rate = failures / (runs + 2.0);
  return static_cast<int>(std::ceil(std::log(kRisk) / std::log1p(-rate)));
}

std::map<std::string, Observation> LatestObservations(std::span<const RunLog> logs) {
  std::map<std::string, Observation> latest;
  for (const RunLog& log : logs) {
    for (const auto& [id, observation] : log.findings) {
      Observation& kept = latest[id];
      const int64_t hits = kept.hits + observation.hits;
      if (observation.time >= kept.time) kept = observation;
      kept.hits = hits;
    }
  }
  return latest;
}

Counters TotalCounters(std::span<const FuzzerRecord> fuzzers) {
  Counters total;
  for (const FuzzerRecord& fuzzer : fuzzers) AddCounters(fuzzer.counters, total);
  return total;
}

}  // namespace temper
