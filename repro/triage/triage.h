#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "repro/launch/temporary_folder.h"
#include "repro/triage/build_examiner.h"
#include "repro/triage/minimize/minimizer.h"

namespace temper {

// A failure, and where it happened.
struct Crash : FailedCase {
  Build build;
};

// Whether a process died, with no report, of a signal that its own code does not raise.
bool WasKilled(const Finding& finding);

struct Triaged {
  Crash crash;  // Its case has a `found` table.
  bool minimal = false;
  int runs = 0;  // In fresh processes.
  int failures = 0;
  std::string trace;  // Of a workload.
  std::vector<Crash> others;
};

// Takes failures to their smallest case and their cause. Large tensors of the cases that it returns
// lie in an anonymous file that lasts as long as it does. It serves one thread.
class Triage {
 public:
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

  // Minimises, goes to the cause, and replays the result `runs` times. `go_on` is as for Minimise.
  absl::StatusOr<Triaged> Finish(Crash crash, int runs,
                                 const std::function<bool(const Case&)>& go_on);

  // `interrupted` is asked when a replay has died. If it says so, a signal to the whole job was the
  // cause: Finish keeps what it has, and Reproduce gives an Unavailable error.
  void set_interrupted(std::function<bool()> interrupted) { interrupted_ = std::move(interrupted); }
  bool IsInterruption(const absl::Status& status) const {
    return absl::IsUnavailable(status) && interrupted_();
  }

  CaseLimits& limits() { return limits_; }
  const TemporaryFolder& folder() const { return folder_.value(); }
  const absl::StatusOr<AnonymousFile>& tensors() const { return tensors_; }
  CaseServer& Server(const Build& build) {
    return servers_.try_emplace(build, build).first->second;
  }
  BuildExaminer ExaminerFor(const Build& build);

 private:
  // Replaces `crash` by a failure among the variants that is nearer to the cause.
  absl::Status LookCloser(std::span<const Case> variants, const Build& build, Crash& crash);
  absl::Status LeaveTsanIfPossible(Crash& crash);
  absl::Status Shrink(Triaged& triaged, const std::function<bool(const Case&)>& go_on);
  absl::Status Confirm(Triaged& triaged, int runs);

  std::optional<TemporaryFolder> folder_;
  absl::StatusOr<AnonymousFile> tensors_ = AnonymousFile::Create();
  CaseLimits limits_;
  std::function<bool()> interrupted_ = [] { return false; };
  std::map<Build, CaseServer> servers_;
};

}  // namespace temper
