// Feeds raw bytes to the .npy, .pb and IDX readers. A tensor that they accept must survive being
// written and read.
#include "runtime/onnx/tensor_file.h"

#include "fuzz/targets/support/libfuzzer.h"
#include "runtime/formats/idx.h"
#include "runtime/formats/npy.h"

namespace temper {

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) { return SetDefaultFlags(argc, argv); }

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (const absl::StatusOr<Tensor> tensor = ParseNpy(InputText(data, size));
      tensor.ok() && ParseNpy(SerializeNpy(*tensor).value()) != tensor) {
    Fail({"round-trip: npy", tensor->type().ToString()});
  }
  if (const absl::StatusOr<Tensor> tensor = ParseTensorProto(InputText(data, size));
      tensor.ok() && ParseTensorProto(SerializeTensorProto(*tensor).value()) != tensor) {
    Fail({"round-trip: pb", tensor->type().ToString()});
  }
  if (const absl::StatusOr<Tensor> tensor = ParseIdx(InputText(data, size));
      tensor.ok() && SerializeIdx(*tensor).value() != InputText(data, size)) {
    Fail({"round-trip: idx", tensor->type().ToString()});
  }
  return 0;
}

}  // namespace temper
