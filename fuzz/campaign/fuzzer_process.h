#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "fuzz/targets/support/campaign_channel.h"
#include "repro/launch/process.h"
#include "repro/launch/replay_client.h"
#include "repro/launch/temporary_folder.h"
#include "sanitizers/reports/finding.h"

// Starts a libFuzzer program and follows its progress.
namespace temper {

// The command line of a target's program, with `limits` on each input. Fails if it is not built.
absl::StatusOr<Invocation> InvokeFuzzer(const Build& build, std::string_view target,
                                        CaseLimits limits);

// The temporary folder of one fuzzer process. libFuzzer does not write its files atomically, so it
// never writes into the campaign's folder.
struct FuzzerFolder {
  static absl::StatusOr<FuzzerFolder> Create();

  std::filesystem::path seeds() const { return root / "seeds"; }
  std::filesystem::path new_inputs() const { return root / "new"; }
  // For each input that was the first to have some features, libFuzzer lists them here as 32-bit
  // numbers, in a file named after the input's SHA-1.
  std::filesystem::path features() const { return root / "features"; }
  std::filesystem::path failing_input() const { return root / "failing-input"; }
  CampaignChannel channel() const { return CampaignChannel(root.path()); }

  TemporaryFolder root;
};

// One running libFuzzer program. Its progress and its failure are read from libFuzzer's log.
class FuzzerProcess {
 public:
  // Fuzzes for `time`. `case_time` is the limit on one input.
  static absl::StatusOr<std::unique_ptr<FuzzerProcess>> Start(Invocation invocation,
                                                              const FuzzerFolder& folder,
                                                              absl::Duration time,
                                                              absl::Duration case_time,
                                                              uint32_t seed);

  // Waits a moment, reads what is new in the log, and kills the process if it is overdue. Returns
  // whether the process has ended.
  bool Poll();
  // Asks the process to end. The caller keeps polling until it has.
  void Stop();

  // The next three are for a process that has ended.

  // Returns its finding, if it has one. Fails if it ended abnormally and left no report.
  absl::StatusOr<std::optional<Finding>> Outcome() const;
  // Whether a signal that the campaign did not send ended it.
  bool killed() const;
  // Its exit status, or 128 plus the signal that ended it.
  std::optional<int> status() const { return status_; }

  int64_t executions() const { return executions_; }
  int64_t edges() const { return edges_; }
  absl::Duration elapsed() const { return elapsed_; }
  // Whether the process has run all its seeds.
  bool loaded() const { return loaded_; }

 private:
  FuzzerProcess() = default;
  void ReadLine(std::string_view line);

  std::unique_ptr<Process> process_;
  absl::Time start_;
  // These durations count from `start_`.
  absl::Duration time_;     // When the process should end by itself.
  absl::Duration overdue_;  // When it is killed.
  absl::Duration elapsed_;
  std::optional<absl::Duration> stopped_;  // When Stop was first called.
  bool loaded_ = false;
  std::optional<int> status_;
  std::string log_;
  size_t parsed_bytes_ = 0;
  int64_t executions_ = 0;
  int64_t edges_ = 0;
};

}  // namespace temper
