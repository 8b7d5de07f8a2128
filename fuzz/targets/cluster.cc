// Runs inference servers, parameter servers and their clients on a network that loses, delays and
// repeats messages, while nodes are killed, reloaded and shut down.

#include "fuzz/generator/cluster/cluster_cases.h"
#include "fuzz/targets/support/case_target.h"

namespace temper {
namespace {

struct Target : CaseTarget {
  const CaseMutator graphs{registry()};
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
  const IgnoredByTsan ignored_by_tsan;  // Only one thread runs here, so TSan would just cost time.
  Target& target = TheTarget();
  Random random(seed);
  const absl::StatusOr<Case>& parent =
      target.Parse(target.ChooseParent(InputText(data, size), seed));
  const OperatorCatalog& catalog = target.graphs.catalog();
  return target.Emit(
      parent.ok() ? MutateClusterCase(*parent, catalog, random) : DrawClusterCase(catalog, random),
      data, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return TheTarget().Run(InputText(data, size)) == Target::Outcome::kPassedOver ? -1 : 0;
}

}  // namespace temper
