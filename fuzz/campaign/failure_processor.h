#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fuzz/campaign/finding_tracker.h"

namespace temper {

// How often a minimized input is replayed, to measure its failure rate.
inline constexpr int kConfirmingRuns = 10;

// The finding that stands for a fuzzer's death by SIGKILL. The fuzzer's last input is filed only if
// it fails again in a replay.
Finding KilledFuzzer();

// Reproduces, minimizes and files the inputs that end fuzzer processes, so that each bug becomes
// one finding. It also checks whether earlier findings are fixed. Each thread needs its own
// processor.
class FailureProcessor {
 public:
  // Returns the inputs that the failing process ran last, the oldest first.
  using History = std::function<std::vector<std::string>()>;

  // Minimizing stops early when `keep_going` returns false. Cases for a real GPU run only if
  // `allows_cuda` is set.
  FailureProcessor(FindingTracker& tracker, TemporaryFolder folder, CaseLimits limits,
                   absl::Duration time_to_minimize, std::function<bool()> keep_going,
                   bool allows_cuda = false)
      : tracker_(tracker),
        limits_(limits),
        time_to_minimize_(time_to_minimize),
        keep_going_(std::move(keep_going)),
        allows_cuda_(allows_cuda),
        triage_(std::make_unique<Triage>(std::move(folder), limits)) {}

  // Files the input as a finding or as slow, or counts it as a hit of a filed bug. Meanwhile it is
  // kept in the folder's inbox, so that it survives if this run is killed.
  absl::Status Process(const FailingInput& failing, const History& history = nullptr);
  // Processes a file that an earlier run left in the inbox.
  absl::Status Resume(const std::filesystem::path& file);
  // Replays an earlier finding to tell whether it is fixed, or notes in the log why it cannot tell.
  absl::Status Recheck(const FindingRecord& record);

 private:
  // Retries `work` with new replay processes if it is Unavailable, since a signal from outside may
  // end any of them.
  absl::Status WithRetries(absl::FunctionRef<absl::Status()> work);
  // Returns why the replays cannot tell whether the bug is fixed, or "" if they can.
  absl::StatusOr<std::string> ReplayUntilSure(const FindingRecord& record);
  absl::Status ProcessInboxFile(const std::filesystem::path& file, const FailingInput& failing,
                                const History& history);
  absl::Status ProcessBytes(FailingInput failing);
  absl::Status ProcessCase(const FailingInput& failing, const History& history);
  // Replays the last input of `history` after ever more of the inputs before it, in one process.
  absl::StatusOr<std::optional<Crash>> ReproduceWithHistory(
      const FailingInput& failing, const std::vector<std::string>& history);
  // Minimizes and files a reproduced failure, and then the other bugs that minimizing it met.
  absl::Status ProcessCrash(Crash crash, const std::string& target, int depth);
  absl::Status FileUnreproduced(const FailingInput& failing);
  absl::Status FileAsSlow(const FailingInput& failing);
  // Replays the stored input once. Returns the signature if it fails.
  absl::StatusOr<std::optional<std::string>> ReplayStored(const FindingRecord& record);
  // Returns `keep_going_` with a deadline, `time` from now.
  std::function<bool()> KeepGoingFor(absl::Duration time) const;

  FindingTracker& tracker_;
  const CaseLimits limits_;
  const absl::Duration time_to_minimize_;
  const std::function<bool()> keep_going_;
  const bool allows_cuda_;
  std::unique_ptr<Triage> triage_;
};

}  // namespace temper
