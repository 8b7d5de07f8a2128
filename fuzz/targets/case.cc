// Feeds raw bytes to the case reader. A case that it accepts must survive being written and read.
#include "repro/case/case.h"

#include <cstdlib>

#include "fuzz/targets/support/campaign_channel.h"
#include "fuzz/targets/support/libfuzzer.h"
#include "kernels/testing/custom.h"
#include "repro/oracles/skips.h"
#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"

namespace temper {

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static const CampaignChannel channel = CampaignChannel::FromArguments({*argv, *argv + *argc});
  std::atexit([] { channel.WriteCounters(SkipCounters()); });
  return SetDefaultFlags(argc, argv);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::shared_ptr<const Registry> registry = RegistryUnderTest();
  const absl::StatusOr<Case> c = ParseCase(InputText(data, size));
  if (!c.ok()) return 0;
  const std::string written = WriteCase(*c);
  // The text syntax cannot express every broken graph, such as one whose operator has no name.
  for (auto [name, entry] : c->graphs) {
    if (SortNodes(entry.graph).ok() && CheckWithoutTypes(entry.graph, *registry).ok()) continue;
    CountSkip("round trip of a case: its graph is too broken for ONNX's text syntax");
    return 0;
  }
  const absl::StatusOr<Case> reread = ParseCase(written);
  if (!reread.ok())
    Fail({"round-trip: unreadable case", absl::StrCat(reread.status().message(), "\n", written)});
  if (WriteCase(*reread) != written)
    Fail({"round-trip: changed case", absl::StrCat(written, "\n", WriteCase(*reread))});
  return 0;
}

}  // namespace temper
