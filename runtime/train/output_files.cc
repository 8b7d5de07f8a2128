#include "runtime/train/output_files.h"

#include "runtime/base/output_check.h"
#include "runtime/formats/safetensors.h"
#include "runtime/onnx/model.h"
#include "runtime/train/checkpoint.h"

namespace temper {
namespace {

bool HasCheckpointHeader(const std::filesystem::path& path) {
  const absl::StatusOr<SafetensorsMetadata> metadata = ReadSafetensorsMetadata(path);
  return metadata.ok() && metadata->contains("format") &&
         metadata->at("format") == kCheckpointFormat;
}

}  // namespace

absl::Status CheckModelOutput(const std::filesystem::path& output,
                              std::span<const std::filesystem::path> inputs) {
  return CheckOutput(output, inputs, "a model",
                     [](const std::filesystem::path& path) { return LoadModel(path).ok(); });
}

absl::Status CheckCheckpointOutput(const std::filesystem::path& output) {
  return CheckOutput(output, {}, "a checkpoint", HasCheckpointHeader);
}

}  // namespace temper
