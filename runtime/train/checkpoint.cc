#include "runtime/train/checkpoint.h"

#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "runtime/base/enum_names.h"
#include "runtime/formats/safetensors.h"
#include "runtime/train/training_counts.h"

namespace temper {
namespace {

constexpr std::string_view kOriginPrefix = "origin/";
constexpr std::string_view kSlotPrefix = "optimizer/";

// Returns the metadata of mixed precision, which a checkpoint in fp32 does not have.
SafetensorsMetadata PrecisionMetadata(const Checkpoint& checkpoint) {
  if (checkpoint.precision == Precision::kFp32) return {};
  const auto& [scale, steps_at_scale, skipped_steps] = checkpoint.loss_scaling;
  return {{"precision", std::string(EnumName(checkpoint.precision))},
          {"loss_scale", absl::StrFormat("%.17g", scale)},
          {"steps_at_scale", absl::StrCat(steps_at_scale)},
          {"skipped_steps", absl::StrCat(skipped_steps)}};
}

// The sum covers the contents, not the file's bytes, so that another tool may lay the file out
// anew. docs/training.md specifies it.
uint32_t ChecksumOf(const Checkpoint& checkpoint) {
  const auto& [step, seed, position] = checkpoint.progress;
  absl::crc32c_t sum = absl::ComputeCrc32c(
      absl::StrCat(checkpoint.optimizer, "\n", step, "\n", seed, "\n", position, "\n"));
  for (const auto& [name, text] : checkpoint.origin)
    sum = absl::ExtendCrc32c(sum, absl::StrCat(name, "\n", text, "\n"));
  for (const auto& [name, text] : PrecisionMetadata(checkpoint))
    sum = absl::ExtendCrc32c(sum, absl::StrCat(name, "\n", text, "\n"));
  for (const auto& [name, tensor] : checkpoint.tensors) {
    sum = absl::ExtendCrc32c(sum, absl::StrCat(name, "\n", SafetensorsTypeName(tensor.dtype()),
                                               ToString(tensor.dims()), "\n"));
    sum = absl::ExtendCrc32c(sum, AsText(tensor.bytes()));
  }
  return static_cast<uint32_t>(sum);
}

// Returns the file in parts, which point into `header` and into the checkpoint's tensors.
absl::StatusOr<std::vector<std::string_view>> PartsOf(const Checkpoint& checkpoint,
                                                      std::string& header) {
  ABSL_RETURN_IF_ERROR(CheckCounts(checkpoint));
  const auto& [step, seed, position] = checkpoint.progress;
  SafetensorsMetadata metadata = {{"format", std::string(kCheckpointFormat)},
                                  {"version", absl::StrCat(kCheckpointVersion)},
                                  {"optimizer", checkpoint.optimizer},
                                  {"step", absl::StrCat(step)},
                                  {"seed", absl::StrCat(seed)},
                                  {"data_position", absl::StrCat(position)},
                                  {"crc32c", absl::StrCat(ChecksumOf(checkpoint))}};
  for (const auto& [name, text] : checkpoint.origin)
    metadata[absl::StrCat(kOriginPrefix, name)] = text;
  metadata.merge(PrecisionMetadata(checkpoint));
  return SerializeSafetensors(metadata, checkpoint.tensors, header);
}

// Fills all of `checkpoint` but its tensors, and sets `checksum` to the one that the file states.
absl::Status ReadCheckpointMetadata(const SafetensorsMetadata& metadata, Checkpoint& checkpoint,
                                    uint32_t& checksum) {
  const auto text_at = [&](std::string_view key) {
    const auto found = metadata.find(key);
    return found != metadata.end() ? std::string_view(found->second) : std::string_view();
  };
  if (text_at("format") != kCheckpointFormat) return Invalid("it is no checkpoint of Temper's");
  const std::string_view version = text_at("version");
  if (version != "1" && version != absl::StrCat(kCheckpointVersion))
    return Unsupported("this release reads versions 1 to ", kCheckpointVersion, ", got '",
                       version.substr(0, 16), "'");
  for (const auto& [key, text] : metadata) {
    if (version != "1" && key.starts_with(kOriginPrefix))
      checkpoint.origin[key.substr(kOriginPrefix.size())] = text;
  }
  checkpoint.optimizer = text_at("optimizer");
  TrainingProgress& progress = checkpoint.progress;
  if (!absl::SimpleAtoi(text_at("step"), &progress.step) ||
      !absl::SimpleAtoi(text_at("seed"), &progress.seed) ||
      !absl::SimpleAtoi(text_at("data_position"), &progress.data_position) ||
      !absl::SimpleAtoi(text_at("crc32c"), &checksum) || !CheckProgress(progress).ok())
    return Invalid("it is damaged: its step, seed, data position or checksum is out of range");
  if (version == "1" || !metadata.contains("precision")) return absl::OkStatus();
  checkpoint.precision = EnumNamed<Precision>(text_at("precision")).value_or(Precision::kFp32);
  LossScaling& scaling = checkpoint.loss_scaling;
  if (checkpoint.precision == Precision::kFp32 ||
      !absl::SimpleAtod(text_at("loss_scale"), &scaling.scale) ||
      !absl::SimpleAtoi(text_at("steps_at_scale"), &scaling.steps_at_scale) ||
      !absl::SimpleAtoi(text_at("skipped_steps"), &scaling.skipped_steps) ||
      !CheckCounts(checkpoint).ok())
    return Invalid("it is damaged: its precision or its loss scaling is out of range");
  return absl::OkStatus();
}

}  // namespace

std::string Checkpoint::SlotName(std::string_view slot, std::string_view parameter) {
  return absl::StrCat(kSlotPrefix, slot, "/", parameter);
}

TensorMap Checkpoint::Weights() const {
  TensorMap weights = tensors;
  // A weight's own name may begin with the prefix too. A slot's name also ends in a weight's.
  std::erase_if(weights, [&](const auto& entry) {
    const std::string& name = entry.first;
    const size_t slash = name.find('/', kSlotPrefix.size());
    return name.starts_with(kSlotPrefix) && slash != std::string::npos &&
           tensors.contains(name.substr(slash + 1));
  });
  return weights;
}

absl::StatusOr<std::string> SerializeCheckpoint(const Checkpoint& checkpoint) {
  std::string header;
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> parts, PartsOf(checkpoint, header));
  return absl::StrJoin(parts, "");
}

absl::StatusOr<Checkpoint> ParseCheckpoint(std::string_view bytes) {
  Checkpoint checkpoint;
  uint32_t checksum = 0;
  const auto read_metadata = [&](const SafetensorsMetadata& metadata) {
    return ReadCheckpointMetadata(metadata, checkpoint, checksum);
  };
  ABSL_ASSIGN_OR_RETURN(checkpoint.tensors, ParseSafetensors(bytes, read_metadata));
  if (ChecksumOf(checkpoint) != checksum)
    return Invalid("it is damaged: its contents do not match its checksum");
  return checkpoint;
}

absl::Status WriteCheckpoint(FileSystem& files, const std::filesystem::path& path,
                             const Checkpoint& checkpoint) {
  std::string header;
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> parts,
                        InContext(PartsOf(checkpoint, header), path.string()));
  return ReplaceFile(files, path, parts);
}

absl::StatusOr<Checkpoint> ReadCheckpoint(FileSystem& files, const std::filesystem::path& path) {
  const absl::StatusOr<std::string> bytes = files.Read(path);
  return InContext(bytes.ok() ? ParseCheckpoint(*bytes) : bytes.status(), path.string());
}

}  // namespace temper
