#pragma once

#include <algorithm>
#include <cstdio>
#include <string>

#include "fuzz/generator/statistics_log.h"
#include "fuzz/targets/libfuzzer.h"
#include "kernels/builtin.h"
#include "kernels/onednn/version.h"
#include "repro/case_runner.h"
#include "sanitizers/unobserved.h"

namespace temper {

// What the targets whose inputs are case files share.
class CaseTarget {
 public:
  // oneDNN's cache grows with most cases, which libFuzzer takes as a reason to scan for leaks each
  // time; LeakSanitizer still runs when the process ends. And recent inputs and long runs of edits
  // find their primitives still cached.
  static int Initialize(int* argc, char*** argv) {
    return SetDefaultFlags(
        argc, argv,
        {"-detect_leaks=0", "-purge_allocator_interval=-1", "-entropic=0", "-mutate_depth=20"});
  }

  CaseTarget() { SetOneDnnCacheCapacity(kCachedPrimitives); }
  ~CaseTarget() { PrintStatistics(); }

  const std::shared_ptr<const Registry>& registry() const { return registry_; }
  const CaseRunner& runner() const { return runner_; }

  // libFuzzer mutates the input that it ran last, so one parse serves both.
  const absl::StatusOr<Case>& Parse(std::string_view text) {
    const Unobserved unobserved;
    if (text != parsed_text_) parsed_ = ParseCase(parsed_text_ = text);
    return parsed_;
  }

  // Returns the size, or 0 if it does not fit.
  size_t Emit(Case c, uint8_t* destination, size_t capacity) {
    written_text_ = WriteCase(c);
    if (written_text_.size() > capacity) return 0;
    if (++emitted_ % kReparseInterval != 0) {
      parsed_text_ = written_text_;
      parsed_ = std::move(c);
    }
    std::ranges::copy(written_text_, destination);
    return written_text_.size();
  }

  // Ends the process on a finding. Returns whether the input was a sound case.
  bool Run(std::string_view text) {
    const absl::StatusOr<Case>& c = Parse(text);
    const Verdict verdict = c.ok() ? runner_.Run(*c, kPointsPerInput) : c.status();
    if (IsClean(verdict)) return true;
    // A faulty case from elsewhere is skipped. One of our own making is a bug in the generator.
    if (!verdict.ok() && (text.empty() || text != written_text_)) return false;
    PrintStatistics();
    Fail(verdict.ok() ? **verdict
                      : Finding{"invalid-generated-case", std::string(verdict.status().message())});
  }

 private:
  // Several schedules share the cost of making, reading and serially running a workload, and a
  // short one gets more of them. A replay begins with the same ones.
  static constexpr int kPointsPerInput = 1000;
  // Making a primitive costs more than all else in a case, and a corpus needs thousands.
  static constexpr int kCachedPrimitives = 2048;
  // Writing and reading a case changes nothing, so most run without being read back. Reading one
  // now and then checks that, and drops the values that edits have left unused.
  static constexpr int kReparseInterval = 6;

  void PrintStatistics() const {
    std::fputs(FormatStatistics(runner_.statistics(), *registry_).c_str(), stderr);
  }

  const std::shared_ptr<const Registry> registry_ = BuiltinRegistry();
  CaseRunner runner_{registry_};
  std::string parsed_text_;
  absl::StatusOr<Case> parsed_;
  std::string written_text_;
  int64_t emitted_ = 0;
};

}  // namespace temper
