#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "repro/launch/case_server.h"
#include "repro/launch/process.h"
#include "repro/launch/temporary_folder.h"
#include "sanitizers/reports/finding.h"

namespace temper {

// A target's program, with the limits of one input.
absl::StatusOr<Invocation> InvokeFuzzer(const Build& build, std::string_view target,
                                        CaseLimits limits);

// The files of one run of a fuzzer. libFuzzer does not write atomically, so none is the campaign's.
struct FuzzerFolder {
  static absl::StatusOr<FuzzerFolder> Create();

  std::filesystem::path seeds() const { return root / "seeds"; }
  std::filesystem::path discoveries() const { return root / "new"; }
  // Per input that reached something first, under its SHA-1: what that was, as 32-bit numbers.
  std::filesystem::path features() const { return root / "features"; }
  std::filesystem::path failing_input() const { return root / "failing-input"; }

  TemporaryFolder root;
};

// One run of a libFuzzer program, followed through its log.
class FuzzerProcess {
 public:
  static absl::StatusOr<std::unique_ptr<FuzzerProcess>> Start(Invocation invocation,
                                                              const FuzzerFolder& folder,
                                                              absl::Duration time,
                                                              absl::Duration case_time,
                                                              uint32_t seed);

  // Waits a moment, and reads what is new in the log. Returns whether the process has ended.
  bool Poll();
  void Stop();

  // Once it has ended: its finding, if any. An error if it ended for no reason that we can name.
  absl::StatusOr<std::optional<Finding>> Outcome() const;

  // Once it has ended: whether a signal that the campaign did not send was the cause.
  bool killed() const;
  // As Process::Wait gives it.
  std::optional<int> status() const { return status_; }

  int64_t executions() const { return executions_; }
  int64_t edges() const { return edges_; }
  absl::Duration elapsed() const { return elapsed_; }
  const std::string& log() const { return log_; }
  // Whether it has run all its seeds.
  bool loaded() const { return loaded_; }

 private:
  FuzzerProcess() = default;
  void ReadLine(std::string_view line);

  std::unique_ptr<Process> process_;
  absl::Time start_;
  absl::Duration time_;
  absl::Duration overdue_;
  absl::Duration elapsed_;
  bool loaded_ = false;
  std::optional<absl::Duration> stopped_;  // When it was told to.
  std::optional<int> status_;
  std::string log_;
  size_t parsed_bytes_ = 0;
  int64_t executions_ = 0;
  int64_t edges_ = 0;
};

}  // namespace temper
