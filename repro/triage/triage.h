#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "repro/launch/replay_process.h"
#include "repro/launch/temporary_folder.h"
#include "repro/triage/isolated_build_runner.h"
#include "repro/triage/minimize/minimizer.h"

namespace temper {

// A failed case, and the build in which it failed.
struct Crash : FailedCase {
  Build build;
};

// The result of `Triage::Finish`.
struct Triaged {
  Crash crash;                // Its case has a `found` table.
  bool minimal = false;       // The minimizer ran until nothing more could be removed.
  int runs = 0;               // The replays of the result, each in a fresh process.
  int failures = 0;           // The replays that failed with its signature.
  std::string trace;          // Empty unless the case is a workload.
  std::vector<Crash> others;  // Failures with other signatures, which the minimizer came across.
};

// Reproduces failures, minimizes them, and looks for the report that is nearest to their cause. The
// large tensors of the cases that it returns lie in an anonymous file, which lasts as long as this
// object. A `Triage` serves one thread.
class Triage {
 public:
  // The default `effort` of `Reproduce`.
  static constexpr int kThorough = 40;

  explicit Triage(CaseLimits limits) : limits_(limits) {}
  // For a caller that wants `folder()` for files of its own.
  Triage(TemporaryFolder folder, CaseLimits limits) : folder_(std::move(folder)), limits_(limits) {}

  // Tries the case, and `effort` other schedules and fault positions. An error other than
  // Unavailable means that the case is at fault.
  absl::StatusOr<std::optional<Crash>> Reproduce(Case c, const Build& build,
                                                 int effort = kThorough);

  // One corruption or race shows in many places, each with a signature of its own. This tries the
  // case under the detectors that fire at the cause, and returns what the best of them says.
  absl::StatusOr<Crash> NearestToTheCause(Crash crash);

  // Minimizes the crash, calls `NearestToTheCause`, and replays the result `runs` times. `go_on`
  // sees the smallest case so far, and ends the minimizing by returning false.
  absl::StatusOr<Triaged> Finish(Crash crash, int runs,
                                 const std::function<bool(const Case&)>& go_on);

  // `interrupted` is called when a replay has died, and returns whether a signal to the whole job
  // was the cause. If so, `Finish` keeps what it has, and `Reproduce` gives an Unavailable error.
  void set_interrupted(std::function<bool()> interrupted) { interrupted_ = std::move(interrupted); }
  bool IsInterruption(const absl::Status& status) const {
    return absl::IsUnavailable(status) && interrupted_();
  }

  CaseLimits& limits() { return limits_; }
  const TemporaryFolder& folder() const { return folder_.value(); }
  const absl::StatusOr<AnonymousFile>& tensors() const { return tensors_; }
  IsolatedBuildRunner ExaminerFor(const Build& build);

 private:
  ReplayClient& ClientFor(const Build& build) {
    return clients_.try_emplace(build, build).first->second;
  }
  // Replaces `crash` by a failure among the variants that is nearer to the cause.
  absl::Status KeepNearestFailure(std::span<const Case> variants, const Build& build, Crash& crash);
  absl::Status LeaveTsanIfPossible(Crash& crash);
  absl::Status Shrink(Triaged& triaged, const std::function<bool(const Case&)>& go_on);
  // Replays the crash in fresh processes, and counts the failures.
  absl::Status Confirm(Triaged& triaged, int runs);

  std::optional<TemporaryFolder> folder_;
  absl::StatusOr<AnonymousFile> tensors_ = AnonymousFile::Create();
  CaseLimits limits_;
  std::function<bool()> interrupted_ = [] { return false; };
  std::map<Build, ReplayClient> clients_;
};

}  // namespace temper
