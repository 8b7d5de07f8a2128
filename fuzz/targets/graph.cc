// Runs generated graphs through the whole runtime, with every oracle on. Inputs are case files.
#include "fuzz/generator/extreme/extreme_cases.h"
#include "fuzz/generator/graph/case_mutator.h"
#include "fuzz/generator/history/history_mutator.h"
#include "fuzz/generator/memory/memory_mutator.h"
#include "fuzz/generator/graph/operator_survey.h"
#include "fuzz/targets/support/case_target.h"

namespace temper {
namespace {

struct Target : CaseTarget {
  bool IsSurvey(std::string_view text) const { return !text.empty() && text == last_survey; }

  CaseMutator mutator{registry()};
  HistoryMutator histories{registry()};
  ExtremeCases extremes{registry(), ExtremeCases::Use::kRun};
  Case last_valid;
  std::string last_survey;
};

Target& TheTarget() {
  static Target target;
  return target;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  return TheTarget().Initialize(argc, argv);
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Target& target = TheTarget();
  const absl::StatusOr<Case>& parent = target.Parse(InputText(data, size));
  if (parent.ok() && parent->is_valid() && !parent->large && !HasSymbolicGraph(*parent))
    target.last_valid = *parent;
  if (seed % kExtremeOneIn == 0) return target.Emit(target.extremes.Generate(seed), data, max_size);
  if (seed % kLargeOneIn == 0)
    return target.Emit(target.mutator.GenerateLarge(seed), data, max_size);
  if (seed % kValuesOneIn == 0) return target.Emit(GenerateValuesCase(seed), data, max_size);
  // A case with a deliberate mistake, a large node or a symbolic graph cannot be mutated, so the
  // latest valid case takes its place as the parent.
  const bool is_dead_end =
      parent.ok() && (HasMistake(*parent) || parent->large || HasSymbolicGraph(*parent));
  return target.Emit(
      parent.ok()
          ? target.histories.Extend(
                target.mutator.Mutate(is_dead_end ? target.last_valid : *parent, seed), seed)
          : target.mutator.Generate(seed),
      data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  // libFuzzer asks for a crossover half of the time, but mutations find more.
  if (seed % 8 != 0) return 0;
  Target& target = TheTarget();
  const absl::StatusOr<Case>& parent = target.Parse(InputText(data, size));
  const absl::StatusOr<Case> donor = ParseCase(InputText(other, other_size));
  return parent.ok() && donor.ok()
             ? target.Emit(target.mutator.Cross(*parent, *donor, seed), out, max_size)
             : 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Target& target = TheTarget();
  const std::string_view text = InputText(data, size);
  // Surveys stay out of the corpus, where they would crowd out graphs whose nodes are connected.
  return target.Run(text) == Target::Outcome::kPassedOver || target.IsSurvey(text) ? -1 : 0;
}

}  // namespace temper
