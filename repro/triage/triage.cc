#include "repro/triage/triage.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

#include "repro/launch/case_needs.h"
#include "sanitizers/reports/stack_frame.h"

namespace temper {
namespace {

// How many other schedules to try in the search for a cause, and for one that depends on timing.
constexpr int kEffortForACause = 8;
constexpr int kEffortForTiming = 60;
constexpr int kFailuresToCompare = 10;
// Every candidate that hangs takes this long. The result is confirmed under the full limit.
constexpr absl::Duration kHangWhileMinimizing = absl::Seconds(2);

// Rates how far from its cause a finding may be raised: 0 is at the faulty access, 1 is near it,
// and 2 is anywhere.
int DistanceFromCause(const Finding& finding) {
  constexpr std::array kAtTheCause = {
      "memory-fault", "heap-buffer-overflow", "heap-use-after-free", "double-free", "SEGV",
      "bad-plan"};
  constexpr std::array kNear = {"use-after-poison", "data-race"};
  if (finding.signature == finding.kind()) return 2;  // Its signature names no place.
  // TSan keeps no gap between blocks, so its freed block may be the neighbour of an overrun.
  if (finding.kind() == "heap-use-after-free" &&
      absl::StrContains(finding.details, "ThreadSanitizer:"))
    return 1;
  if (std::ranges::count(kAtTheCause, finding.kind()) > 0) return 0;
  return std::ranges::count(kNear, finding.kind()) > 0 ? 1 : 2;
}

// Where the block of a use after free was freed, according to the sanitizer's report.
struct FreeSite {
  explicit FreeSite(const Finding& finding) {
    const size_t start = finding.details.find("freed by thread");
    if (start == std::string::npos) return;
    for (const std::string_view line :
         absl::StrSplit(std::string_view(finding.details).substr(start), '\n')) {
      const std::optional<StackFrame> frame = StackFrame::Parse(line);
      if (line.empty() || (frame && frame->owner == StackFrame::Owner::kHarness)) break;
      if (!frame) continue;
      ++depth;
      if (frame->owner == StackFrame::Owner::kProduct) file = frame->file;
    }
  }

  // Whether `member` was freed as a part of this object. An object that is freed too early frees
  // its members too, and the schedule decides which of them is touched first.
  bool Contains(const FreeSite& member) const {
    return !file.empty() && file == member.file && depth < member.depth;
  }

  int depth = 0;     // The number of frames above the harness's call.
  std::string file;  // The file of the outermost frame that is Temper's shipped code.
};

// The finding with the lowest rank is kept. At equal distances ASan's wins, so that one bug ends as
// one finding whichever sanitizer saw it first.
auto RankOf(const Finding& finding, const Build& build) {
  return std::tuple(DistanceFromCause(finding), build.sanitizer != "asan", FreeSite(finding).depth);
}

// Adds variants that repeat the failing run up to one of its last scheduling points, and then
// switch to another thread. TSan reports two racing accesses in either order, but ASan needs the
// free to come first, which seeded schedules may rarely give.
void AddLatePreemptions(const FailedCase& failure, const Case& c, std::vector<Case>& variants) {
  constexpr int64_t kPointsBack = 120;
  constexpr int64_t kPointsOn = 10;
  if (failure.handovers.empty()) return;
  const int64_t last = failure.handovers.back().point;
  const int64_t threads = std::ranges::max(failure.handovers, {}, &Handover::thread).thread + 1;
  for (int64_t point = last + kPointsOn; point > std::max<int64_t>(last - kPointsBack, 0);
       --point) {
    Schedule schedule{Schedule::Strategy::kStay};
    for (const Handover& handover : failure.handovers) {
      if (handover.forced && handover.point < point)
        schedule.switches.push_back({handover.point, handover.thread});
    }
    schedule.switches.emplace_back();
    for (int64_t thread = 0; thread < threads; ++thread) {
      schedule.switches.back() = {point, thread};
      variants.emplace_back(c).schedule = schedule;
    }
  }
}

bool IsRaceWithAFree(const Finding& finding) {
  return finding.kind() == "data-race" && absl::StrContains(finding.details, "#0 operator delete");
}

bool IsHang(const Finding& finding) { return finding.kind() == "hang"; }

bool IsHeapLeak(const Finding& finding) { return finding.kind() == "memory-leak"; }

}  // namespace

IsolatedBuildRunner Triage::ExaminerFor(const Build& build) {
  // Any build can compute values. The command's own is up to date, and is usually the quickest.
  const Build own = OwnBuild();
  return {ClientFor(build), ClientFor(own.Invoke("temper_replay").ok() ? own : build), tensors_,
          limits_};
}

absl::StatusOr<std::optional<Crash>> Triage::Reproduce(Case c, const Build& build, int effort) {
  const bool may_leak = !c.found || IsHeapLeak({c.found->signature});
  c.found.reset();
  IsolatedBuildRunner isolated_runner = ExaminerFor(build);
  ABSL_ASSIGN_OR_RETURN(std::optional<FailedCase> failure,
                        isolated_runner.FirstToFail(VariantsOf(c, effort)));
  if (!failure && may_leak && build.sanitizer == "asan") {
    isolated_runner.set_fresh(true);
    ABSL_ASSIGN_OR_RETURN(failure, isolated_runner.FirstToFail({&c, 1}));
  }
  if (!failure) return std::nullopt;
  if (WasKilled(failure->finding) && interrupted_())
    return absl::UnavailableError(failure->finding.details);
  return Crash{*std::move(failure), build};
}

absl::StatusOr<Crash> Triage::NearestToTheCause(Crash crash) {
  using enum CaseRuntime::Guard;
  if (IsHang(crash.finding)) return crash;
  const Crash start = crash;
  const Case& c = start.c;
  const bool is_timing = crash.finding.kind() == "data-race" || FreeSite(crash.finding).depth > 0;
  std::vector<std::pair<std::string, CaseRuntime::Guard>> detectors = {
      {"asan", kEnd}, {"asan", kStart}, {"tsan", c.runtime.guard}};
  if (c.runtime.guard == kOff) detectors.emplace(detectors.end() - 1, "asan", kOff);
  for (const auto& [sanitizer, guard] : detectors) {
    const Build build{sanitizer, crash.build.isa, crash.build.builds};
    const bool is_the_same = sanitizer == crash.build.sanitizer && guard == c.runtime.guard;
    if ((is_the_same && !is_timing) || !build.Invoke("temper_replay").ok()) continue;
    // Guard pages change which allocations fail, and so whether a stated outcome is right.
    if (guard != c.runtime.guard && StatesAnOutcome(c) && c.IsWorkload()) continue;
    if (!is_timing && crash.build.sanitizer == "asan" && DistanceFromCause(crash.finding) == 0)
      break;
    Case variant = c;
    if (guard != c.runtime.guard) variant.SetGuard(guard);
    std::vector<Case> variants =
        VariantsOf(variant, is_timing ? kEffortForTiming : kEffortForACause);
    if (is_timing && sanitizer == "asan" && guard == c.runtime.guard && !c.process)
      AddLatePreemptions(start, variant, variants);
    ABSL_RETURN_IF_ERROR(KeepNearestFailure(variants, build, crash));
    if (crash.build.sanitizer == "asan" && DistanceFromCause(crash.finding) == 0) break;
  }
  return crash;
}

absl::Status Triage::KeepNearestFailure(std::span<const Case> variants, const Build& build,
                                        Crash& crash) {
  IsolatedBuildRunner isolated_runner = ExaminerFor(build);
  for (int look = 0; look < kFailuresToCompare && !variants.empty(); ++look) {
    absl::StatusOr<std::optional<FailedCase>> other = isolated_runner.FirstToFail(variants);
    if (absl::IsUnavailable(other.status()) && !interrupted_()) return other.status();
    if (!other.ok() || !other->has_value() || IsHang((*other)->finding) ||
        WasKilled((*other)->finding))
      break;
    variants = variants.subspan((*other)->variant + 1);
    if (RankOf((*other)->finding, build) < RankOf(crash.finding, crash.build))
      crash = {**std::move(other), build};
  }
  return absl::OkStatus();
}

// Moves a failure from TSan to ASan if it fails alike there. Under TSan, most candidates of the
// minimizer would stop at the race behind the failure, which has another signature.
absl::Status Triage::LeaveTsanIfPossible(Crash& crash) {
  const Build asan{"asan", crash.build.isa, crash.build.builds};
  if (crash.build.sanitizer != "tsan" || DistanceFromCause(crash.finding) < 2 ||
      IsHang(crash.finding) || !asan.Invoke("temper_replay").ok())
    return absl::OkStatus();
  absl::StatusOr<std::optional<FailedCase>> same = ExaminerFor(asan).FirstToFail({&crash.c, 1});
  if (absl::IsUnavailable(same.status()) && !interrupted_()) return same.status();
  if (same.ok() && same->has_value() && (*same)->finding.signature == crash.finding.signature)
    crash = {**std::move(same), asan};
  return absl::OkStatus();
}

absl::Status Triage::Shrink(Triaged& triaged, const std::function<bool(const Case&)>& go_on) {
  Crash& crash = triaged.crash;
  const CaseLimits full = limits_;
  if (IsHang(crash.finding)) limits_.time = std::min(limits_.time, kHangWhileMinimizing);
  IsolatedBuildRunner isolated_runner = ExaminerFor(crash.build);
  limits_ = full;
  isolated_runner.set_fresh(IsHeapLeak(crash.finding));
  ABSL_ASSIGN_OR_RETURN(Minimized result, Minimize(static_cast<const FailedCase&>(crash),
                                                   isolated_runner, go_on, interrupted_));
  crash = {std::move(result.smallest), crash.build};
  triaged.minimal = result.finished;
  for (FailedCase& other : result.others) triaged.others.push_back({std::move(other), crash.build});
  return absl::OkStatus();
}

absl::Status Triage::Confirm(Triaged& triaged, int runs) {
  Crash& crash = triaged.crash;
  ABSL_ASSIGN_OR_RETURN(const AnonymousFile file, AnonymousFile::Create(WriteCase(crash.c)));
  triaged.runs = runs;
  triaged.failures = 0;
  std::vector<std::string> arguments = {file.path(), "--trace"};
  // On real threads, a failure may take all the repetitions that a replay makes by default.
  if (!crash.c.schedule || crash.c.schedule->strategy != Schedule::Strategy::kFree)
    arguments.insert(arguments.end(), {"--schedules", "0"});
  for (int run = 0; run < runs; ++run) {
    ABSL_ASSIGN_OR_RETURN(const ProcessResult result,
                          ClientFor(crash.build).RunFresh(arguments, limits_));
    const Verdict verdict = VerdictOf(result);
    if (!verdict.ok() || !verdict->has_value() || (*verdict)->signature != crash.finding.signature)
      continue;
    ++triaged.failures;
    crash.finding = **verdict;
    triaged.trace = result.output;
  }
  return absl::OkStatus();
}

absl::StatusOr<Triaged> Triage::Finish(Crash crash, int runs,
                                       const std::function<bool(const Case&)>& go_on) {
  if (IsHang(crash.finding)) runs = std::min(runs, 2);
  Triaged triaged{crash};
  ABSL_RETURN_IF_ERROR(LeaveTsanIfPossible(triaged.crash));
  ABSL_RETURN_IF_ERROR(Shrink(triaged, go_on));
  // The cause is sought after minimizing, when the case is too small to hold a second bug.
  ABSL_ASSIGN_OR_RETURN(Crash cause, NearestToTheCause(triaged.crash));
  // Another failure is nearer to the cause if it shows the whole object being freed, or if it is
  // the use after free that a race with a free leads to.
  for (const Crash& other : triaged.others) {
    if (FreeSite(other.finding).Contains(FreeSite(cause.finding))) cause = other;
    if (!IsRaceWithAFree(cause.finding) || other.finding.kind() != "heap-use-after-free") continue;
    ABSL_ASSIGN_OR_RETURN(Crash late, NearestToTheCause(other));
    const std::string file = FreeSite(late.finding).file;
    if (!file.empty() && absl::StrContains(cause.finding.signature, file)) cause = std::move(late);
  }
  const bool is_a_symptom = cause.finding.signature != triaged.crash.finding.signature;
  triaged.crash = std::move(cause);
  if (is_a_symptom) ABSL_RETURN_IF_ERROR(Shrink(triaged, go_on));
  ABSL_RETURN_IF_ERROR(Confirm(triaged, runs));
  // The variants of one attempt share a process, so the minimized case may have failed only because
  // of an earlier variant. If it does not fail alone, the original case is kept.
  if (triaged.failures == 0 && runs > 0) {
    triaged = {.crash = std::move(crash), .others = std::move(triaged.others)};
    ABSL_RETURN_IF_ERROR(Confirm(triaged, runs));
  }
  std::erase_if(triaged.others, [&](const Crash& other) {
    return other.finding.signature == triaged.crash.finding.signature ||
           (WasKilled(other.finding) && interrupted_());
  });
  triaged.crash.c.found =
      FoundIn(triaged.crash.build, triaged.crash.c, triaged.crash.finding.signature);
  return triaged;
}

}  // namespace temper
