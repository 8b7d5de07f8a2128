// Compares gradients with finite differences and with the reference kernels, and training that was
// resumed from a checkpoint with training that was never interrupted.

#include "fuzz/generator/history/history_mutator.h"
#include "fuzz/generator/training/training_mutator.h"
#include "fuzz/targets/support/case_target.h"

namespace temper {
namespace {

struct Target : CaseTarget {
  TrainingMutator mutator{registry()};
  HistoryMutator histories{registry()};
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
  if (seed % kLargeOneIn == 0)
    return target.Emit(target.mutator.GenerateLarge(seed), data, max_size);
  const absl::StatusOr<Case>& parent = target.Parse(InputText(data, size));
  return target.Emit(parent.ok()
                         ? target.histories.Extend(target.mutator.Mutate(*parent, {}, seed), seed)
                         : target.mutator.Generate(seed),
                     data, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return TheTarget().Run(InputText(data, size)) == Target::Outcome::kPassedOver ? -1 : 0;
}

}  // namespace temper
