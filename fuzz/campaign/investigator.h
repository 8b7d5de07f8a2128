#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fuzz/campaign/ledger.h"

namespace temper {

inline constexpr int kConfirmingRuns = 10;

// Stands for the death of a fuzzer by SIGKILL. Its last input is filed only if that fails again.
Finding KilledFuzzer();

// Turns the inputs that end fuzzers into one finding per bug. It serves one thread.
class Investigator {
 public:
  using History = std::function<std::vector<std::string>()>;

  // `go_on` ends minimising by returning false. Cases for a real GPU run only if `allows_cuda`.
  Investigator(Ledger& ledger, TemporaryFolder folder, CaseLimits limits,
               absl::Duration time_to_minimise, std::function<bool()> go_on,
               bool allows_cuda = false)
      : ledger_(ledger),
        limits_(limits),
        time_to_minimise_(time_to_minimise),
        go_on_(std::move(go_on)),
        allows_cuda_(allows_cuda),
        triage_(std::make_unique<Triage>(std::move(folder), limits)) {}

  // The input stays in the folder's inbox until this is done. `history` gives what ran up to it.
  absl::Status Investigate(const FailingInput& failing, const History& history = nullptr);
  // Takes up an input that an earlier run has left there.
  absl::Status Resume(const std::filesystem::path& file);
  // Tells from the stored input whether the bug is still there, or notes in the log why it cannot.
  absl::Status Recheck(const FindingRecord& record);

 private:
  // A signal from outside may end any replay program, so `work` gets new ones and further attempts.
  absl::Status WithRetries(absl::FunctionRef<absl::Status()> work);
  // Returns why the replays prove nothing, or "".
  absl::StatusOr<std::string> ReplayUntilSure(const FindingRecord& record);
  absl::Status OfFile(const std::filesystem::path& file, const FailingInput& failing,
                      const History& history);
  absl::Status OfBytes(FailingInput failing);
  absl::Status OfCase(const FailingInput& failing, const History& history);
  absl::StatusOr<std::optional<Crash>> AfterEarlierInputs(const FailingInput& failing,
                                                          const std::vector<std::string>& history);
  absl::Status OfCrash(Crash crash, const std::string& target, int depth);
  absl::Status FileUnreproduced(const FailingInput& failing);
  absl::Status FileAsSlow(const FailingInput& failing);
  // One replay of the stored input: its signature, if it fails.
  absl::StatusOr<std::optional<std::string>> ReplayStored(const FindingRecord& record);
  std::function<bool()> For(absl::Duration time) const;

  Ledger& ledger_;
  const CaseLimits limits_;
  const absl::Duration time_to_minimise_;
  const std::function<bool()> go_on_;
  const bool allows_cuda_;
  std::unique_ptr<Triage> triage_;
};

}  // namespace temper
