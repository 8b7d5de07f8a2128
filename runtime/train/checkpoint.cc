#include "runtime/train/checkpoint.h"

#include <nlohmann/json.hpp>

#include "absl/crc/crc32c.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

#include "runtime/base/limits.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

using Json = nlohmann::json;

constexpr const char* kMetadata = "__metadata__";
constexpr std::string_view kFormat = "temper-checkpoint";
constexpr std::string_view kOriginPrefix = "origin/";
constexpr std::string_view kSlotPrefix = "optimizer/";
constexpr size_t kLengthBytes = sizeof(uint64_t);

// In the order of kAllDTypes.
constexpr std::array<std::string_view, kAllDTypes.size()> kTypeCodes = {
    "F32", "F16", "BF16", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "BOOL"};

std::string_view CodeOf(DType dtype) {
  return kTypeCodes.at(std::ranges::find(kAllDTypes, dtype) - kAllDTypes.begin());
}

// Of the contents rather than the file, so that a tool may lay the file out anew.
uint32_t ChecksumOf(const Checkpoint& checkpoint) {
  const auto& [step, seed, position] = checkpoint.progress;
  absl::crc32c_t sum = absl::ComputeCrc32c(
      absl::StrCat(checkpoint.optimizer, "\n", step, "\n", seed, "\n", position, "\n"));
  for (const auto& [name, text] : checkpoint.origin)
    sum = absl::ExtendCrc32c(sum, absl::StrCat(name, "\n", text, "\n"));
  for (const auto& [name, tensor] : checkpoint.tensors) {
    sum = absl::ExtendCrc32c(
        sum, absl::StrCat(name, "\n", CodeOf(tensor.dtype()), ToString(tensor.dims()), "\n"));
    sum = absl::ExtendCrc32c(sum, AsText(tensor.bytes()));
  }
  return static_cast<uint32_t>(sum);
}

// The file in parts, of which the first lies in `header`.
absl::StatusOr<std::vector<std::string_view>> PartsOf(const Checkpoint& checkpoint,
                                                      std::string& header) {
  const auto& [step, seed, position] = checkpoint.progress;
  Json table = {{kMetadata,
                 {{"format", kFormat},
                  {"version", absl::StrCat(kCheckpointVersion)},
                  {"optimizer", checkpoint.optimizer},
                  {"step", absl::StrCat(step)},
                  {"seed", absl::StrCat(seed)},
                  {"data_position", absl::StrCat(position)},
                  {"crc32c", absl::StrCat(ChecksumOf(checkpoint))}}}};
  for (const auto& [name, text] : checkpoint.origin)
    table[kMetadata][absl::StrCat(kOriginPrefix, name)] = text;
  std::vector<std::string_view> parts(1);
  size_t offset = 0;
  for (const size_t size : {8, 4, 2, 1}) {  // So that every tensor is aligned.
    for (const auto& [name, tensor] : checkpoint.tensors) {
      if (SizeOf(tensor.dtype()) != size) continue;
      if (name == kMetadata || !tensor.present()) return Invalid("'", name, "' cannot be stored");
      parts.push_back(AsText(tensor.bytes()));
      table[name] = {{"dtype", CodeOf(tensor.dtype())},
                     {"shape", tensor.dims()},
                     {"data_offsets", {offset, offset + parts.back().size()}}};
      offset += parts.back().size();
    }
  }
  try {
    header = table.dump();
  } catch (const Json::exception&) {
    return Invalid("the name of a weight, or the origin, is not UTF-8");
  }
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = header.size();
  if (length > kMaxCheckpointHeaderBytes)
    return Invalid("the header has ", length, " bytes; the limit is ", kMaxCheckpointHeaderBytes);
  parts[0] = header.insert(0, AsText(std::as_bytes(std::span(&length, 1))));
  return parts;
}

// Empty if there is none.
std::string TextAt(const Json& table, const char* key) {
  const auto found = table.find(key);
  return found != table.end() && found->is_string() ? found->get<std::string>() : "";
}

absl::StatusOr<Dims> SizesAt(const Json& table, const char* key) {
  const auto found = table.find(key);
  const auto is_size = [](const Json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  if (found == table.end() || !found->is_array() ||
      !std::all_of(found->begin(), found->end(), is_size))
    return Invalid("its ", key, " is no list of sizes");
  return found->get<Dims>();
}

// Returns the checksum.
absl::StatusOr<uint32_t> ReadMetadata(const Json& header, Checkpoint& checkpoint) {
  const auto metadata = header.find(kMetadata);
  if (metadata == header.end() || TextAt(*metadata, "format") != kFormat)
    return Invalid("it is no checkpoint of Temper's");
  const std::string version = TextAt(*metadata, "version");
  if (version != "1" && version != absl::StrCat(kCheckpointVersion))
    return Unsupported("this release reads versions 1 to ", kCheckpointVersion, ", got '",
                       version.substr(0, 16), "'");
  for (const auto& [key, text] : metadata->items()) {
    if (version != "1" && key.starts_with(kOriginPrefix) && text.is_string())
      checkpoint.origin[key.substr(kOriginPrefix.size())] = text.get<std::string>();
  }
  checkpoint.optimizer = TextAt(*metadata, "optimizer");
  auto& [step, seed, position] = checkpoint.progress;
  const auto count = [&](const char* key, int64_t& value) {
    return absl::SimpleAtoi(TextAt(*metadata, key), &value) && value >= 0 &&
           value <= kMaxTrainingCount;
  };
  uint32_t checksum = 0;
  if (!count("step", step) || !count("data_position", position) ||
      !absl::SimpleAtoi(TextAt(*metadata, "seed"), &seed) ||
      !absl::SimpleAtoi(TextAt(*metadata, "crc32c"), &checksum))
    return Invalid("it is damaged: its step, seed, data position or checksum is out of range");
  return checksum;
}

// `unclaimed` keeps tensors that overlap from taking more memory than the file has.
absl::StatusOr<Tensor> ReadTensor(const Json& entry, std::string_view data, size_t& unclaimed) {
  const auto* const code = std::ranges::find(kTypeCodes, TextAt(entry, "dtype"));
  if (code == kTypeCodes.end()) return Invalid("its dtype is not known");
  ABSL_ASSIGN_OR_RETURN(Dims dims, SizesAt(entry, "shape"));
  ABSL_ASSIGN_OR_RETURN(TensorType type,
                        TensorType::Make(kAllDTypes[code - kTypeCodes.begin()], std::move(dims)));
  ABSL_ASSIGN_OR_RETURN(const Dims range, SizesAt(entry, "data_offsets"));
  if (range.size() != 2 || range[0] > range[1] || range[1] > std::ssize(data) ||
      std::cmp_greater(range[1] - range[0], unclaimed))
    return WithReason(Invalid("its bytes are not in the file, which may be truncated"),
                      reasons::kCheckpointTruncated);
  unclaimed -= range[1] - range[0];
  return Tensor::FromBytes(std::move(type),
                           std::as_bytes(std::span(data.substr(range[0], range[1] - range[0]))));
}

}  // namespace

std::string Checkpoint::SlotName(std::string_view slot, std::string_view parameter) {
  return absl::StrCat(kSlotPrefix, slot, "/", parameter);
}

TensorMap Checkpoint::Weights() const {
  TensorMap weights = tensors;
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
  uint64_t length = 0;
  if (bytes.size() > kLengthBytes) std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length == 0 || length > bytes.size() - kLengthBytes)
    return WithReason(Invalid("it is truncated, or no safetensors file"),
                      reasons::kCheckpointTruncated);
  if (length > kMaxCheckpointHeaderBytes)
    return Invalid("the header has ", length, " bytes; the limit is ", kMaxCheckpointHeaderBytes);
  const Json header =
      Json::parse(bytes.substr(kLengthBytes, length), nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) return Invalid("it is damaged: its header is no JSON object");
  Checkpoint checkpoint;
  ABSL_ASSIGN_OR_RETURN(const uint32_t checksum, ReadMetadata(header, checkpoint));
  const std::string_view data = bytes.substr(kLengthBytes + length);
  size_t unclaimed = data.size();
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadata) continue;
    ABSL_ASSIGN_OR_RETURN(checkpoint.tensors[name], InContext(ReadTensor(entry, data, unclaimed),
                                                              absl::StrCat("tensor '", name, "'")));
  }
  if (unclaimed > 0) return Invalid("it is damaged: ", unclaimed, " bytes belong to no tensor");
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
