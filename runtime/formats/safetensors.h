#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/base/status.h"
#include "runtime/tensor/tensor.h"

// The safetensors format, in which checkpoints are stored. A file has eight bytes for the length of
// its header, the header in JSON, and the tensors' elements. The header gives each tensor's type
// and place, and may hold texts under the key "__metadata__".
namespace temper {

using SafetensorsMetadata = std::map<std::string, std::string, std::less<>>;
using SafetensorsTensors = std::map<std::string, Tensor, std::less<>>;

// Returns the format's name for an element type, such as "F32", or "" if it cannot be stored.
std::string_view SafetensorsTypeName(DType dtype);

// Returns the file in parts, so that the tensors need not be copied. The first part points into
// `header`, which this call fills, and the others point into `tensors`.
absl::StatusOr<std::vector<std::string_view>> SerializeSafetensors(
    const SafetensorsMetadata& metadata, const SafetensorsTensors& tensors, std::string& header);

// Returns the tensors of a file. It first passes the metadata to `read_metadata`, whose error ends
// the call, so that a caller can refuse a foreign file before any tensor is copied.
//
// A damaged file is InvalidArgument, with reasons::kCheckpointTruncated if it ends too early.
absl::StatusOr<SafetensorsTensors> ParseSafetensors(
    std::string_view bytes,
    absl::FunctionRef<absl::Status(const SafetensorsMetadata&)> read_metadata);

// Returns the metadata of a file, and reads none of its tensors.
absl::StatusOr<SafetensorsMetadata> ReadSafetensorsMetadata(const std::filesystem::path& path);

}  // namespace temper
