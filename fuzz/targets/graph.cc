// Valid graphs through the whole runtime, with every oracle on. Inputs are case files.
#include <algorithm>
#include <cstdio>

#include "fuzz/generator/case_mutator.h"
#include "fuzz/generator/statistics_log.h"
#include "fuzz/targets/libfuzzer.h"
#include "kernels/builtin.h"
#include "kernels/onednn/version.h"
#include "repro/case_runner.h"

namespace temper {
namespace {

// Making a primitive costs more than all else in a case, and a corpus needs thousands.
constexpr int kCachedPrimitives = 2048;

// Writing and reading a case changes nothing, so most run without being read back. Reading one now
// and then checks that, and drops the values that edits have left unused.
constexpr int kReparseInterval = 6;

struct Target {
  Target() { SetOneDnnCacheCapacity(kCachedPrimitives); }
  ~Target() { PrintStatistics(); }

  void PrintStatistics() const {
    std::fputs(FormatStatistics(runner.statistics(), *registry).c_str(), stderr);
  }

  // libFuzzer mutates the input that it ran last, so one parse serves both.
  const absl::StatusOr<Case>& Parse(std::string_view text) {
    if (text != parsed_text) parsed = ParseCase(parsed_text = text);
    return parsed;
  }

  std::shared_ptr<const Registry> registry = BuiltinRegistry();
  CaseRunner runner{registry};
  CaseMutator mutator{registry};
  std::string parsed_text;
  absl::StatusOr<Case> parsed;
  std::string written_text;
  Case last_valid;
  int64_t emitted = 0;
};

Target& TheTarget() {
  static Target target;
  return target;
}

size_t Emit(Case c, uint8_t* destination, size_t capacity) {
  Target& target = TheTarget();
  const std::string& text = target.written_text = WriteCase(c);
  if (text.size() > capacity) return 0;
  if (++target.emitted % kReparseInterval != 0) {
    target.parsed_text = text;
    target.parsed = std::move(c);
  }
  std::ranges::copy(text, destination);
  return text.size();
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  return SetDefaultFlags(
      argc, argv,
      {// oneDNN's cache grows with most cases, which libFuzzer takes as a reason to scan for leaks
       // each time. LeakSanitizer still runs when the process ends.
       "-detect_leaks=0", "-purge_allocator_interval=-1",
       // Recent inputs and long runs of edits find their primitives still cached.
       "-entropic=0", "-mutate_depth=20"});
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Target& target = TheTarget();
  const absl::StatusOr<Case>& parent = target.Parse(InputText(data, size));
  if (parent.ok() && parent->valid) target.last_valid = *parent;
  // A case with a mistake cannot be edited, so the run of edits goes on from the one before it.
  const bool has_mistake = parent.ok() && !parent->steps.empty() && parent->steps[0].error;
  return Emit(parent.ok() ? target.mutator.Mutate(has_mistake ? target.last_valid : *parent, seed)
                          : target.mutator.Generate(seed),
              data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  // libFuzzer would cross half of the time, which is more than it is worth.
  if (seed % 8 != 0) return 0;
  Target& target = TheTarget();
  const absl::StatusOr<Case>& parent = target.Parse(InputText(data, size));
  const absl::StatusOr<Case> donor = ParseCase(InputText(other, other_size));
  return parent.ok() && donor.ok()
             ? Emit(target.mutator.Cross(*parent, *donor, seed), out, max_size)
             : 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Target& target = TheTarget();
  const std::string_view text = InputText(data, size);
  const absl::StatusOr<Case>& c = target.Parse(text);
  const Verdict verdict = c.ok() ? target.runner.Run(*c) : c.status();
  if (verdict.ok() && !verdict->has_value()) return 0;
  // A faulty case from elsewhere is skipped. One of our own making is a bug in the generator.
  if (!verdict.ok() && (text.empty() || text != target.written_text)) return 0;
  target.PrintStatistics();
  Fail(verdict.ok() ? **verdict
                    : Finding{"invalid-generated-case", std::string(verdict.status().message())});
}

}  // namespace temper
