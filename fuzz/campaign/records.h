#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

#include "fuzz/targets/support/detours.h"
#include "fuzz/targets/support/statistics_log.h"

// The JSON files of a campaign's folder. Times are seconds since 1970.
namespace temper {

// One bug.
struct FindingRecord {
  // So many that a bug which is still there escapes them less than once in a hundred times. 0 if
  // no number would do, because no replay ever failed.
  int CleanReplaysNeeded() const;
  Found where() const { return {signature, sanitizer, isa}; }
  bool is_case() const { return input.ends_with(".toml"); }

  std::string id;
  std::string signature;
  std::string target;  // Or the command that filed it.
  std::string sanitizer;
  std::string isa;
  std::string input;  // The file's name.
  int64_t input_bytes = 0;
  bool minimal = false;
  int runs = 0;  // Replays. There are none on record if its files were damaged.
  int failures = 0;
  std::vector<Traits> triggers;
  // What a project had added to the build that filed it, and then that build's folder.
  std::vector<std::string> kernels;
  std::string builds;
};

// An input that failed, and that nobody has looked into yet.
struct FailingInput {
  std::string target;
  std::string sanitizer;
  std::string isa;
  std::string signature;  // As the fuzzer's log had it.
  std::string details;
  std::string input;
  std::vector<std::string> kernels;  // As in a FindingRecord.
};

enum class FindingStatus : uint8_t { kNew, kRegressed, kOpen, kFixed };
inline constexpr std::array<std::string_view, 4> kFindingStatusNames = {"new", "regressed", "open",
                                                                        "fixed"};

inline std::string_view Name(FindingStatus status) {
  return kFindingStatusNames[static_cast<size_t>(status)];
}

// What one run learnt of a finding.
struct Sighting {
  FindingStatus status = FindingStatus::kOpen;
  double time = 0;
  int64_t hits = 0;  // Fuzzers that it ended.
};

struct Sample {
  double time = 0;
  int64_t executions = 0;
  int64_t edges = 0;
};

inline constexpr const char* kCrashesCounter = "crashes";
inline constexpr const char* kKillsCounter = "kills";  // By a signal from outside the campaign.

// One target under one sanitizer, in one run.
struct LaneRecord {
  std::string name() const { return target + "/" + sanitizer; }

  std::string target;
  std::string sanitizer;
  int64_t executions = 0;
  double seconds = 0;  // Summed over jobs.
  int64_t edges = 0;   // The most that one process has covered.
  std::map<std::string, double> seconds_by_isa;
  Counters counters;  // Of the processes that have ended.
  std::vector<Sample> samples;
};

// One run of a command. It alone writes the file.
struct RunLog {
  std::string id;
  double started = 0;
  double ended = 0;  // Or last saved.
  std::string libraries;
  std::vector<LaneRecord> lanes;
  std::map<std::string, int64_t> corpus_sizes;  // By target.
  std::map<std::string, Sighting> findings;     // By id.
  std::vector<std::string> slow_inputs;
  std::vector<std::string> problems;                // Why the run proves nothing.
  std::map<std::string, std::string> not_replayed;  // Why, by the id of an earlier finding.
  std::string device;  // Of a campaign's GPU cases. Empty in the logs of release 0.1.0.
};

// By id: the latest that any run has learnt, with the hits of all.
std::map<std::string, Sighting> LatestSightings(std::span<const RunLog> logs);

// The counters of all lanes together.
Counters TotalCounters(std::span<const LaneRecord> lanes);

// For FindingRecord, FailingInput and RunLog. An error of FromJson means that the text is damaged.
template <typename Record>
std::string ToJson(const Record& record);
template <typename Record>
absl::StatusOr<Record> FromJson(std::string_view text);

}  // namespace temper
