#include "runtime/formats/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/tensor/on_host.h"

namespace temper {
namespace {

using Json = nlohmann::json;

constexpr const char* kMetadataKey = "__metadata__";
constexpr size_t kLengthBytes = sizeof(uint64_t);

// In the order of kAllDTypes.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"F32", "F16", "BF16", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "BOOL"});
static_assert(kTypeNames.size() == kAllDTypes.size());

absl::Status CheckHeaderLength(uint64_t length) {
  if (length <= kMaxCheckpointHeaderBytes) return absl::OkStatus();
  return Invalid("the header has ", length, " bytes; the limit is ", kMaxCheckpointHeaderBytes);
}

// Entries that are not texts are left out.
SafetensorsMetadata MetadataIn(const Json& header) {
  SafetensorsMetadata metadata;
  const auto table = header.find(kMetadataKey);
  if (table == header.end() || !table->is_object()) return metadata;
  for (const auto& [key, text] : table->items()) {
    if (text.is_string()) metadata.emplace(key, text.get<std::string>());
  }
  return metadata;
}

absl::StatusOr<DType> DTypeIn(const Json& entry) {
  const auto found = entry.find("dtype");
  const auto* const name = found != entry.end() && found->is_string()
                               ? std::ranges::find(kTypeNames, found->get<std::string>())
                               : kTypeNames.end();
  if (name == kTypeNames.end()) return Invalid("its dtype is not known");
  return kAllDTypes[name - kTypeNames.begin()];
}

absl::StatusOr<Dims> SizesAt(const Json& entry, const char* key) {
  const auto found = entry.find(key);
  const auto is_size = [](const Json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  if (found == entry.end() || !found->is_array() ||
      !std::all_of(found->begin(), found->end(), is_size))
    return Invalid("its ", key, " is no list of sizes");
  return found->get<Dims>();
}

// `unclaimed` counts the bytes of `data` that no tensor has taken yet. Without it, tensors that
// overlap could take far more memory than the file has bytes.
absl::StatusOr<Tensor> ReadTensor(const Json& entry, std::string_view data, size_t& unclaimed) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, DTypeIn(entry));
  ABSL_ASSIGN_OR_RETURN(Dims dims, SizesAt(entry, "shape"));
  ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::Make(dtype, std::move(dims)));
  ABSL_ASSIGN_OR_RETURN(const Dims range, SizesAt(entry, "data_offsets"));
  if (range.size() != 2 || range[0] > range[1] || range[1] > std::ssize(data) ||
      std::cmp_greater(range[1] - range[0], unclaimed))
    return WithReason(Invalid("its bytes are not in the file, which may be truncated"),
                      reasons::kCheckpointTruncated);
  unclaimed -= range[1] - range[0];
  return Tensor::FromBytes(std::move(type),
                           std::as_bytes(std::span(data.substr(range[0], range[1] - range[0]))));
}

absl::StatusOr<Json> ParseHeaderJson(std::string_view text) {
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) return Invalid("it is damaged: its header is no JSON object");
  return header;
}

}  // namespace

std::string_view SafetensorsTypeName(DType dtype) {
  const size_t index = std::ranges::find(kAllDTypes, dtype) - kAllDTypes.begin();
  return index < kTypeNames.size() ? kTypeNames[index] : "";
}

absl::StatusOr<std::vector<std::string_view>> SerializeSafetensors(
    const SafetensorsMetadata& metadata, const SafetensorsTensors& tensors, std::string& header) {
  Json table = Json::object();
  for (const auto& [key, text] : metadata) table[kMetadataKey][key] = text;
  std::vector<std::string_view> parts(1);
  size_t offset = 0;
  // The widest elements come first, so that every tensor is aligned without padding.
  for (const size_t size : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (SizeOf(tensor.dtype()) != size) continue;
      ABSL_RETURN_IF_ERROR(RequireOnHost(tensor, "'", name, "'"));
      if (name == kMetadataKey || !tensor.present() || !tensor.type().is_numeric())
        return Invalid("'", name, "' cannot be stored");
      if (SafetensorsTypeName(tensor.dtype()).empty())
        return Unsupported("'", name, "' is ", Name(tensor.dtype()), ", which cannot be stored");
      parts.push_back(AsText(tensor.bytes()));
      table[name] = {{"dtype", SafetensorsTypeName(tensor.dtype())},
                     {"shape", tensor.dims()},
                     {"data_offsets", {offset, offset + parts.back().size()}}};
      offset += parts.back().size();
    }
  }
  try {
    header = table.dump();
  } catch (const Json::exception&) {
    return Invalid("the name of a tensor, or a text of the metadata, is not UTF-8");
  }
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = header.size();
  ABSL_RETURN_IF_ERROR(CheckHeaderLength(length));
  parts[0] = header.insert(0, AsText(std::as_bytes(std::span(&length, 1))));
  return parts;
}

absl::StatusOr<SafetensorsTensors> ParseSafetensors(
    std::string_view bytes,
    absl::FunctionRef<absl::Status(const SafetensorsMetadata&)> read_metadata) {
  uint64_t length = 0;
  if (bytes.size() > kLengthBytes) std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length == 0 || length > bytes.size() - kLengthBytes)
    return WithReason(Invalid("it is truncated, or no safetensors file"),
                      reasons::kCheckpointTruncated);
  ABSL_RETURN_IF_ERROR(CheckHeaderLength(length));
  ABSL_ASSIGN_OR_RETURN(const Json header, ParseHeaderJson(bytes.substr(kLengthBytes, length)));
  ABSL_RETURN_IF_ERROR(read_metadata(MetadataIn(header)));
  const std::string_view data = bytes.substr(kLengthBytes + length);
  size_t unclaimed = data.size();
  SafetensorsTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadataKey) continue;
    ABSL_ASSIGN_OR_RETURN(tensors[name], InContext(ReadTensor(entry, data, unclaimed),
                                                   absl::StrCat("tensor '", name, "'")));
  }
  if (unclaimed > 0) return Invalid("it is damaged: ", unclaimed, " bytes belong to no tensor");
  return tensors;
}

absl::StatusOr<SafetensorsMetadata> ReadSafetensorsMetadata(const std::filesystem::path& path) {
  uint64_t length = 0;
  ABSL_RETURN_IF_ERROR(ReadFileRange(path, 0, std::as_writable_bytes(std::span(&length, 1))));
  ABSL_RETURN_IF_ERROR(CheckHeaderLength(length));
  std::string text(length, '\0');
  ABSL_RETURN_IF_ERROR(ReadFileRange(path, kLengthBytes, std::as_writable_bytes(std::span(text))));
  ABSL_ASSIGN_OR_RETURN(const Json header, ParseHeaderJson(text));
  return MetadataIn(header);
}

}  // namespace temper
