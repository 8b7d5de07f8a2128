#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "repro/process.h"
#include "sanitizers/finding.h"

namespace temper {

// One run of a libFuzzer program, followed through its log.
class FuzzerProcess {
 public:
  // A failing input is written to `artifact`.
  static absl::StatusOr<std::unique_ptr<FuzzerProcess>> Start(const std::filesystem::path& program,
                                                              const std::filesystem::path& corpus,
                                                              std::filesystem::path artifact,
                                                              absl::Duration time, uint32_t seed);

  // Reads what is new in the log. Returns whether the process has ended.
  bool Poll();
  void Stop();

  // Once it has ended: its finding, if any. An error if it ended for no reason that we can name.
  absl::StatusOr<std::optional<Finding>> Outcome() const;

  int64_t executions() const { return executions_; }
  int64_t edges() const { return edges_; }
  absl::Duration elapsed() const { return elapsed_; }
  const std::string& log() const { return log_; }
  const std::filesystem::path& artifact() const { return artifact_; }

 private:
  FuzzerProcess() = default;
  void ReadLine(std::string_view line);

  std::unique_ptr<Process> process_;
  std::filesystem::path artifact_;
  absl::Time start_;
  absl::Duration time_;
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
