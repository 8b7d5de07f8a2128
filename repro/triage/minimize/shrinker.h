#pragma once

#include <functional>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"

#include "repro/triage/minimize/examiner.h"

namespace temper {

// The smallest failing case so far, and the one way to replace it.
class Shrinker {
 public:
  // `go_on` sees that case before each attempt, and ends the work by returning false.
  Shrinker(FailedCase start, Examiner& examiner, std::function<bool(const Case&)> go_on)
      : best_(std::move(start)), examiner_(examiner), go_on_(std::move(go_on)) {}

  // A reference to it does not survive an attempt that succeeds.
  const Case& best() const { return best_.c; }
  const FailedCase& failure() const { return best_; }
  // Those with other signatures, one each.
  const std::vector<FailedCase>& others() const { return others_; }
  int improvements() const { return improvements_; }
  bool stopped() const { return !status_.ok() || !go_on_(best_.c); }
  const absl::Status& status() const { return status_; }

  // Whether only such edits are safe as keep the cause of what the case states or gets as an error.
  bool must_keep_meaning() const;

  int effort() const { return effort_; }
  // How many variants of each candidate to try. More gives rejected candidates a new chance.
  void set_effort(int effort);
  // For edits that seldom move a scheduling point, so that other schedules seldom help.
  void WithLittleEffort(absl::FunctionRef<void()> reduce);

  // Keeps the edited case if it, or a variant of it, fails with the same signature.
  bool Try(absl::FunctionRef<void(Case&)> edit);
  // The same for an edit that may make a graph invalid, which is refused: the case must pass once
  // the bug is fixed.
  bool TryOnGraph(const std::string& name, absl::FunctionRef<void(CaseGraph&)> edit);
  // Calls `remove` on ever shorter ranges of `count()` things, the last first.
  void RemoveRanges(absl::FunctionRef<size_t()> count,
                    absl::FunctionRef<bool(size_t begin, size_t end)> remove) const;

  // The first that fails with the same signature.
  std::optional<FailedCase> Search(std::span<const Case> variants);
  void Accept(FailedCase failure);
  GraphValues Evaluate(const Case& c, const std::string& graph, bool keep_values);

 private:
  // As the reader gives it back, unless it is unreadable or no news.
  std::optional<Case> Candidate(absl::FunctionRef<void(Case&)> edit);
  bool KeepIfItFails(const Case& candidate);

  FailedCase best_;
  Examiner& examiner_;
  const std::function<bool(const Case&)> go_on_;
  int effort_ = 2;
  int improvements_ = 0;
  std::set<size_t> tried_;
  std::vector<FailedCase> others_;
  absl::Status status_;
};

}  // namespace temper
