// ReadValueFile and WriteValueFile, which tensor_file.h declares.

#include <onnx/onnx_pb.h>
// This needs the macros of the header above.
#include <onnx/onnx-data.pb.h>

#include "absl/strings/match.h"

#include "runtime/base/file.h"
#include "runtime/onnx/proto.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/tensor/on_host.h"
#include "runtime/tensor/value_kind.h"

namespace temper {
namespace {

bool IsProtobufPath(const std::filesystem::path& path) {
  return absl::EqualsIgnoreCase(path.extension().string(), ".pb");
}

// Messages of different types share their field numbers, so one with unknown fields is refused.
bool ParseExactly(std::string_view bytes, auto& proto) {
  return !bytes.empty() && proto.ParseFromString(bytes) && proto.unknown_fields().empty();
}

absl::StatusOr<Tensor> SequenceFromProto(const onnx::SequenceProto& proto, DType declared) {
  if (!proto.sparse_tensor_values().empty() || !proto.sequence_values().empty() ||
      !proto.map_values().empty() || !proto.optional_values().empty())
    return Unsupported("only sequences of dense tensors are supported");
  std::vector<Tensor> items;
  for (const onnx::TensorProto& item : proto.tensor_values()) {
    ABSL_ASSIGN_OR_RETURN(
        Tensor tensor, InContext(TensorFromProto(item, {}), absl::StrCat("item ", items.size())));
    items.push_back(std::move(tensor));
  }
  return Tensor::FromItems(items.empty() ? declared : items[0].dtype(), items);
}

absl::StatusOr<Tensor> OptionalFromProto(const onnx::OptionalProto& proto,
                                         const DeclaredType& declared) {
  if (proto.has_sparse_tensor_value() || proto.has_map_value() || proto.has_optional_value())
    return Unsupported("only optionals of a dense tensor or a sequence are supported");
  if (proto.has_tensor_value()) return TensorFromProto(proto.tensor_value(), {});
  if (proto.has_sequence_value()) return SequenceFromProto(proto.sequence_value(), declared.dtype);
  return Tensor::EmptyOptional(declared.dtype, declared.kind);
}

absl::StatusOr<NamedTensor> ParseValue(std::string_view bytes, const DeclaredType& declared) {
  if (IsOptional(declared.kind)) {
    onnx::OptionalProto proto;
    if (!ParseExactly(bytes, proto))
      return Invalid("not an ONNX OptionalProto, which ", declared.ToString(), " needs");
    ABSL_ASSIGN_OR_RETURN(Tensor value, OptionalFromProto(proto, declared));
    return NamedTensor{proto.name(), std::move(value)};
  }
  onnx::SequenceProto proto;
  if (!ParseExactly(bytes, proto))
    return Invalid("not an ONNX SequenceProto, which ", declared.ToString(), " needs");
  ABSL_ASSIGN_OR_RETURN(Tensor value, SequenceFromProto(proto, declared.dtype));
  return NamedTensor{proto.name(), std::move(value)};
}

void SequenceToProto(const Tensor& sequence, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Tensor& item : sequence.items()) TensorToProto(item, *proto.add_tensor_values());
}

absl::StatusOr<std::string> SerializeValue(const Tensor& value, ValueKind kind,
                                           std::string_view name) {
  constexpr size_t kBytesAroundAnItem = 256;  // Fixed: more than the tags and the longest shape.
  ABSL_RETURN_IF_ERROR(RequireOnHost(value, "the tensor"));
  size_t bytes = name.size() + value.bytes().size();
  for (const Tensor& item : value.items()) bytes += item.bytes().size() + kBytesAroundAnItem;
  if (bytes > kMaxWrittenProtobufBytes)
    return Invalid(value.type().ToString(), " is too large for a protobuf, which holds 2 GiB");
  if (kind == ValueKind::kSequence) {
    onnx::SequenceProto proto;
    proto.set_name(name);
    SequenceToProto(value, proto);
    return proto.SerializeAsString();
  }
  onnx::OptionalProto proto;
  proto.set_name(name);
  proto.set_elem_type(kind == ValueKind::kOptionalTensor ? onnx::OptionalProto::TENSOR
                                                         : onnx::OptionalProto::SEQUENCE);
  if (value.kind() == ValueKind::kTensor) TensorToProto(value, *proto.mutable_tensor_value());
  if (value.kind() == ValueKind::kSequence) SequenceToProto(value, *proto.mutable_sequence_value());
  return proto.SerializeAsString();
}

}  // namespace

absl::StatusOr<NamedTensor> ReadValueFile(const std::filesystem::path& path,
                                          const DeclaredType& declared) {
  if (declared.kind == ValueKind::kTensor || !IsProtobufPath(path))
    return ReadNamedTensorFile(path);
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxProtobufBytes));
  return InContext(ParseValue(bytes, declared), path.string());
}

absl::Status WriteValueFile(const std::filesystem::path& path, const Tensor& value,
                            ValueKind declared, std::string_view name) {
  if (declared == ValueKind::kTensor) return WriteTensorFile(path, value, name);
  if (!IsProtobufPath(path))
    return Invalid(path.string(), ": a sequence or an optional needs the extension .pb");
  if (!value.present() || !AdmitsKind(declared, value.kind()))
    return Invalid(path.string(), ": expected ", KindAround(declared, "a tensor"), ", got ",
                   value.present() ? value.type().ToString() : "no value");
  ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                        InContext(SerializeValue(value, declared, name), path.string()));
  return WriteFile(path, bytes);
}

}  // namespace temper
