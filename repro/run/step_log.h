#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

#include "repro/case/case.h"
#include "repro/launch/protocol.h"

namespace temper {

// What can happen to a step in one run of its case.
enum class StepEvent : uint8_t {
  kTaken = 1,  // Every name that it uses had a handle.
  kSucceeded = 2,
  kRefused = 4,  // It failed, and nothing that the case does or states accounts for that.
  kUnsupported = 8,
  kStatedErrorCame = 16,
  kOutputsCompared = 32,
};

// Records what became of each step of a case over all its runs in one replay, so that a case which
// has stopped checking anything does not pass.
//
// One log at most exists at a time. The `Note` functions below write to it from any thread, and
// from a forked child. They add no scheduling point, and TSan sees no ordering through them.
// Fuzzers make no log, since a generated step may rightly be refused.
class StepLog {
 public:
  // The steps of `c` are known by their addresses, so the case may be moved but not copied.
  explicit StepLog(const Case& c);
  StepLog(const StepLog&) = delete;
  StepLog& operator=(const StepLog&) = delete;
  ~StepLog();

  // Switches to the steps of a copy of the case. No step may be running.
  void Follow(const Case& copy);
  void Note(const Step& step, StepEvent event, std::string_view reason);
  // Whether a run took the step, and none saw it succeed or be refused.
  bool HasUnseenOutcome(const Step& step) const;

  // For a case that runs in a process of its own. The child sends its `Outcomes`, and the parent
  // adds them to its own log with `Merge`.
  std::vector<protocol::StepOutcome> Outcomes() const;
  void Merge(std::span<const protocol::StepOutcome> outcomes);

  // Returns one sentence for each check that the case asks for and no run has made: an `expect` or
  // `error` that was never compared, an unsupported step, or a kind of work of which no step had an
  // effect.
  std::vector<std::string> MissedChecks() const;
  // Returns how many steps that do work were always skipped or refused.
  int64_t StepsWithoutEffect() const;

 private:
  // What one step asks to have checked.
  struct Demand {
    std::string place;  // "thread 1, step 2"
    const StepKind* kind;
    bool states_error;
    bool states_outputs;
  };
  struct Outcome;

  void AddDemands(const Steps& steps, const std::string& owner);
  void Record(size_t index, uint8_t events, std::string_view reason);
  bool Saw(size_t index, StepEvent event) const;
  bool HadEffect(size_t index) const;
  std::string Describe(size_t index, std::string_view problem) const;

  const bool refusals_pass_;  // Whether the case expects "either".
  std::vector<Demand> demands_;
  absl::flat_hash_map<const Step*, size_t> indices_;
  Outcome* outcomes_ = nullptr;  // One for each demand, in memory that forked children share.
};

// These do nothing without a log, or for a step that is not in its case.
void NoteStep(const Step& step, StepEvent event);
void NoteRefusal(const Step& step, const absl::Status& status);
// Notes whether `status` is the error that the step states.
void NoteIfStated(const Step& step, const absl::Status& status);

}  // namespace temper
