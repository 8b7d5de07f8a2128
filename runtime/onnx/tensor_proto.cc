// Converts between a tensor and a TensorProto, whose elements may lie in an external file.

#include <algorithm>
#include <cstring>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"

#include "runtime/base/file.h"
#include "runtime/base/read_error.h"
#include "runtime/onnx/proto.h"
#include "runtime/tensor/compact.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

// Reads a repeated field with one entry for each element. A type that is narrower than the field
// takes each entry's low bytes, which for a 16-bit float are its bits.
template <typename Field>
absl::StatusOr<Tensor> FromField(const TensorType& type, const Field& field, Allocator* allocator) {
  if (field.size() != type.elements())
    return Invalid(type.ToString(), " needs ", type.elements(), " values, got ", field.size());
  const size_t size = SizeOf(type.dtype());
  std::vector<std::byte> bytes(type.bytes());
  for (int i = 0; i < field.size(); ++i) std::memcpy(&bytes[i * size], &field[i], size);
  return Tensor::FromBytes(type, bytes, allocator);
}

absl::StatusOr<Tensor> StringsFromProto(const TensorType& type, const onnx::TensorProto& proto,
                                        Allocator* allocator) {
  if (proto.has_raw_data() || proto.data_location() == onnx::TensorProto::EXTERNAL)
    return Invalid("strings must lie in string_data, and not in raw or external data");
  const std::vector<std::string_view> values(proto.string_data().begin(),
                                             proto.string_data().end());
  return Tensor::FromStrings(type.dims(), values, allocator);
}

bool IsInside(const fs::path& file, const fs::path& folder) {
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  return !folder.empty() && !error && std::ranges::mismatch(root, file).in1 == root.end();
}

// Resolves the `location` that a model states, and refuses a file outside the permitted folders.
absl::StatusOr<fs::path> LocateInside(const WeightOptions& weights, const std::string& location) {
  if (weights.folder.empty())
    return Invalid("external data needs a model that is loaded from a file");
  std::error_code error;
  fs::path file = fs::canonical(weights.folder / location, error);
  if (error && !weights.resolved_folder.empty())
    file = fs::canonical(weights.resolved_folder / location, error);
  if (error) return InContext(ReadError(error), absl::StrCat("external data '", location, "'"));
  if (location.find('\0') != std::string::npos ||
      !(IsInside(file, weights.folder) || IsInside(file, weights.resolved_folder))) {
    return Invalid("external data '", location, "' is outside the model's folder");
  }
  return file;
}

absl::StatusOr<Tensor> FromExternalData(const TensorType& type, const onnx::TensorProto& proto,
                                        const WeightOptions& weights) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = type.bytes();
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    if (!absl::SimpleAtoi(entry.value(), entry.key() == "offset" ? &offset : &length)) {
      return Invalid("the external data's ", entry.key(), " is '", entry.value(),
                     "'; expected a number");
    }
  }
  if (length != type.bytes())
    return Invalid(type.ToString(), " needs ", type.bytes(), " bytes of data, got ", length);
  ABSL_ASSIGN_OR_RETURN(const fs::path file, LocateInside(weights, location));
  ABSL_ASSIGN_OR_RETURN(const uint64_t size, FileSize(file));
  if (offset > size || length > size - offset)
    return Invalid(file.string(), " has ", size, " bytes; expected ", length, " from offset ",
                   offset);
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, weights.allocator));
  ABSL_RETURN_IF_ERROR(ReadFileRange(file, offset, tensor.mutable_bytes()));
  // FromBytes turns any non-zero byte into a valid bool.
  return type.dtype() == DType::kBool ? Tensor::FromBytes(type, tensor.bytes(), weights.allocator)
                                      : tensor;
}

absl::StatusOr<Tensor> ReadElements(const TensorType& type, const onnx::TensorProto& proto,
                                    const WeightOptions& weights) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL)
    return FromExternalData(type, proto, weights);
  if (proto.has_raw_data())
    return Tensor::FromBytes(type, std::as_bytes(std::span(proto.raw_data())), weights.allocator);
  switch (type.dtype()) {
    case DType::kFloat32:
      return FromField(type, proto.float_data(), weights.allocator);
    case DType::kFloat64:
      return FromField(type, proto.double_data(), weights.allocator);
    case DType::kInt64:
      return FromField(type, proto.int64_data(), weights.allocator);
    case DType::kUint32:
    case DType::kUint64:
      return FromField(type, proto.uint64_data(), weights.allocator);
    default:
      return FromField(type, proto.int32_data(), weights.allocator);
  }
}

}  // namespace

absl::StatusOr<DType> DTypeFromProto(int32_t data_type) {
  if (const std::optional<DType> dtype = DTypeFromOnnx(data_type)) return *dtype;
  if (data_type == onnx::TensorProto::UNDEFINED || !onnx::TensorProto::DataType_IsValid(data_type))
    return Invalid(data_type, " is not an element type");
  return Unsupported("element type ", onnx::TensorProto::DataType_Name(data_type),
                     " is not supported");
}

absl::StatusOr<Tensor> TensorFromProto(const onnx::TensorProto& proto,
                                       const WeightOptions& weights) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, DTypeFromProto(proto.data_type()));
  ABSL_ASSIGN_OR_RETURN(const TensorType type,
                        TensorType::Make(dtype, Dims(proto.dims().begin(), proto.dims().end())));
  if (dtype == DType::kString) return StringsFromProto(type, proto, weights.allocator);
  if (!IsPackedInFiles(dtype)) return ReadElements(type, proto, weights);
  // Each of the three places for the elements holds the packed bytes, as it would a uint8 tensor.
  ABSL_ASSIGN_OR_RETURN(const TensorType bytes,
                        TensorType::Make(DType::kUint8, {static_cast<int64_t>(StoredSize(type))}));
  ABSL_ASSIGN_OR_RETURN(const Tensor packed,
                        InContext(ReadElements(bytes, proto, weights),
                                  absl::StrCat("the packed form of ", type.ToString())));
  return FromStoredBytes(type, packed.bytes(), weights.allocator);
}

void TensorTypeToProto(const TensorType& type, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int32_t>(type.dtype()));
  proto.mutable_dims()->Add(type.dims().begin(), type.dims().end());
}

void ElementsToProto(const Tensor& tensor, onnx::TensorProto& proto) {
  std::string packed;
  if (tensor.dtype() != DType::kString) return proto.set_raw_data(StoredBytes(tensor, packed));
  for (const std::string_view value : tensor.strings()) proto.add_string_data(value);
}

void TensorToProto(const Tensor& tensor, onnx::TensorProto& proto) {
  TensorTypeToProto(tensor.type(), proto);
  ElementsToProto(tensor, proto);
}

}  // namespace temper
