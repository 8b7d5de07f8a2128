// Feeds raw bytes to the checkpoint reader. A checkpoint that it accepts must survive being written
// and read.

#include "runtime/train/checkpoint.h"

#include "fuzz/targets/support/libfuzzer.h"
#include "runtime/base/status.h"

namespace temper {

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) { return SetDefaultFlags(argc, argv); }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::StatusOr<Checkpoint> checkpoint = ParseCheckpoint(InputText(data, size));
  if (checkpoint.ok() && ParseCheckpoint(SerializeCheckpoint(*checkpoint).value()) != checkpoint)
    Fail({"round-trip: checkpoint", checkpoint->optimizer});
  if (!checkpoint.ok() && !IsBadInput(checkpoint.status()))
    Fail({"internal-error: checkpoint", checkpoint.status().ToString()});
  return 0;
}

}  // namespace temper
