#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"

#include "repro/launch/builds.h"
#include "repro/launch/process.h"

namespace temper {

// Beyond these, a case is a finding.
struct CaseLimits {
  absl::Duration time = absl::Seconds(60);
  int64_t resident_bytes = int64_t{4} << 30;
};

// Runs temper_replay of one build, in forks of a process that has already started.
class CaseServer {
 public:
  explicit CaseServer(Build build) : build_(std::move(build)) {}

  const Build& build() const { return build_; }

  absl::StatusOr<ProcessResult> Run(std::vector<std::string> arguments, const CaseLimits& limits);
  // The same in a process of its own, which is slower but also finds heap leaks.
  absl::StatusOr<ProcessResult> RunFresh(std::vector<std::string> arguments,
                                         const CaseLimits& limits) const;

 private:
  absl::Status Start();

  const Build build_;
  std::unique_ptr<Process> process_;
  size_t output_read_ = 0;
  size_t errors_read_ = 0;
};

}  // namespace temper
