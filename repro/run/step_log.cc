#include "repro/run/step_log.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>

#include "absl/strings/match.h"

#include "sanitizers/config/ignored_by_tsan.h"
#include "sanitizers/seams/situations.h"

namespace temper {

struct StepLog::Outcome {
  std::atomic<uint8_t> events;
  std::array<char, 255> refusal;  // The start of the first refusal's message, and a NUL.
};

namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): the one log that exists.
std::atomic<StepLog*> current_log = nullptr;

void NoteInCurrentLog(const Step& step, StepEvent event, std::string_view reason) {
  if (StepLog* const log = current_log.load(std::memory_order_relaxed))
    log->Note(step, event, reason);
}

}  // namespace

StepLog::StepLog(const Case& c) : refusals_pass_(c.expect == Expectation::kEither) {
  for (int number = 0; const Steps& steps : c.threads)
    AddDemands(steps, absl::StrCat("thread ", ++number));
  Follow(c);
  void* const memory = mmap(nullptr, (demands_.size() + 1) * sizeof(Outcome),
                            PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  TEMPER_CHECK(memory != MAP_FAILED);
  outcomes_ = static_cast<Outcome*>(memory);
  TEMPER_CHECK(current_log.exchange(this, std::memory_order_relaxed) == nullptr);
}

StepLog::~StepLog() {
  const IgnoredByTsan ignored_by_tsan;
  current_log.store(nullptr, std::memory_order_relaxed);
  munmap(outcomes_, (demands_.size() + 1) * sizeof(Outcome));
}

void StepLog::AddDemands(const Steps& steps, const std::string& owner) {
  for (int number = 0; const Step& step : steps) {
    const std::string place = absl::StrCat(owner, ", step ", ++number);
    demands_.push_back({place, &step.kind(), step.error().has_value(), step.states_outputs()});
    AddDemands(step.nested(), place);
  }
}

void StepLog::Follow(const Case& copy) {
  indices_.clear();
  copy.ForEachStep([&](const Step& step) { indices_.emplace(&step, indices_.size()); });
  TEMPER_CHECK(indices_.size() == demands_.size());
}

void StepLog::Note(const Step& step, StepEvent event, std::string_view reason) {
  const IgnoredByTsan ignored_by_tsan;
  if (const auto found = indices_.find(&step); found != indices_.end())
    Record(found->second, static_cast<uint8_t>(event), reason);
}

void StepLog::Record(size_t index, uint8_t events, std::string_view reason) {
  Outcome& outcome = outcomes_[index];
  const uint8_t fresh = events & ~outcome.events.fetch_or(events, std::memory_order_relaxed);
  if ((fresh & static_cast<uint8_t>(StepEvent::kRefused)) == 0) return;
  std::ranges::replace_copy_if(
      reason.substr(0, outcome.refusal.size() - 1), outcome.refusal.begin(),
      [](char c) { return c == '\n' || c == '\t'; }, ' ');
}

std::vector<protocol::StepOutcome> StepLog::Outcomes() const {
  const IgnoredByTsan ignored_by_tsan;
  std::vector<protocol::StepOutcome> outcomes;
  outcomes.reserve(demands_.size());
  for (size_t index = 0; index < demands_.size(); ++index) {
    outcomes.push_back({index, outcomes_[index].events.load(std::memory_order_relaxed),
                        outcomes_[index].refusal.data()});
  }
  return outcomes;
}

void StepLog::Merge(std::span<const protocol::StepOutcome> outcomes) {
  for (const protocol::StepOutcome& outcome : outcomes) {
    if (outcome.index < demands_.size()) Record(outcome.index, outcome.events, outcome.refusal);
  }
}

bool StepLog::Saw(size_t index, StepEvent event) const {
  const uint8_t events = outcomes_[index].events.load(std::memory_order_relaxed);
  return (events & static_cast<uint8_t>(event)) != 0;
}

bool StepLog::HasUnseenOutcome(const Step& step) const {
  const size_t index = indices_.at(&step);
  return Saw(index, StepEvent::kTaken) && !Saw(index, StepEvent::kSucceeded) &&
         !Saw(index, StepEvent::kRefused);
}

// A step that a fault, a close or a cancel cuts short has tested that very path.
bool StepLog::HadEffect(size_t index) const {
  const bool was_refused =
      Saw(index, StepEvent::kUnsupported) || (Saw(index, StepEvent::kRefused) && !refusals_pass_);
  return Saw(index, StepEvent::kSucceeded) || Saw(index, StepEvent::kStatedErrorCame) ||
         (Saw(index, StepEvent::kTaken) && !was_refused);
}

std::string StepLog::Describe(size_t index, std::string_view problem) const {
  const Demand& demand = demands_[index];
  std::string cause;
  if (Saw(index, StepEvent::kRefused)) {
    cause = absl::StrCat("; it was refused: ", outcomes_[index].refusal.data());
  } else if (!Saw(index, StepEvent::kTaken)) {
    cause = "; it was never reached, or a name that it uses was dropped or never made";
  }
  return absl::StrCat(demand.place, " (", demand.kind->name, "): ", problem, cause);
}

std::vector<std::string> StepLog::MissedChecks() const {
  const IgnoredByTsan ignored_by_tsan;
  const auto work_of = [&](size_t index) { return demands_[index].kind->work; };
  std::map<std::string_view, bool> needs_no_report;  // By StepKind::work.
  for (size_t index = 0; index < demands_.size(); ++index)
    needs_no_report[work_of(index)] |= HadEffect(index) || work_of(index).empty();
  std::vector<std::string> missed;
  for (size_t index = 0; index < demands_.size(); ++index) {
    const Demand& demand = demands_[index];
    if (demand.states_outputs && !Saw(index, StepEvent::kOutputsCompared)) {
      missed.push_back(Describe(index, "what it expects was never compared"));
    } else if (demand.states_error && !Saw(index, StepEvent::kStatedErrorCame)) {
      missed.push_back(Describe(index, "the error that it states never came"));
    } else if (Saw(index, StepEvent::kUnsupported) && !HadEffect(index)) {
      missed.push_back(Describe(index, "this build does not support it"));
    } else if (!needs_no_report[work_of(index)]) {
      missed.push_back(Describe(index, "no step of this kind had an effect"));
    } else {
      continue;
    }
    needs_no_report[work_of(index)] = true;  // One sentence about a kind is enough.
  }
  return missed;
}

int64_t StepLog::StepsWithoutEffect() const {
  int64_t count = 0;
  for (size_t index = 0; index < demands_.size(); ++index)
    count += !demands_[index].kind->work.empty() && !HadEffect(index) ? 1 : 0;
  return count;
}

void NoteStep(const Step& step, StepEvent event) { NoteInCurrentLog(step, event, ""); }

void NoteRefusal(const Step& step, const absl::Status& status) {
  NoteSituation("a refused step", step.kind().name);
  NoteInCurrentLog(step, StepEvent::kRefused, status.message());
  if (absl::IsUnimplemented(status)) NoteStep(step, StepEvent::kUnsupported);
}

void NoteIfStated(const Step& step, const absl::Status& status) {
  if (step.error() && !status.ok() && absl::StrContains(status.message(), *step.error()))
    NoteStep(step, StepEvent::kStatedErrorCame);
}

}  // namespace temper
