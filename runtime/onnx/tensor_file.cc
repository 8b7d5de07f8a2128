#include "runtime/onnx/tensor_file.h"

#include "absl/strings/ascii.h"

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/formats/npy.h"
#include "runtime/onnx/proto.h"
#include "runtime/tensor/on_host.h"

namespace temper {
namespace {

absl::StatusOr<bool> IsNpy(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension != ".npy" && extension != ".pb")
    return Invalid(path.string(), ": expected the extension .npy or .pb");
  return extension == ".npy";
}

absl::StatusOr<NamedTensor> ParseNamedTensorProto(std::string_view bytes) {
  onnx::TensorProto proto;
  if (bytes.empty() || bytes.size() > kMaxProtobufBytes || !proto.ParseFromString(bytes))
    return Invalid("not an ONNX tensor: the protobuf is truncated or damaged");
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, TensorFromProto(proto, {}));
  return NamedTensor{proto.name(), std::move(tensor)};
}

}  // namespace

absl::StatusOr<Tensor> ReadTensorFile(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(NamedTensor named, ReadNamedTensorFile(path));
  return std::move(named.tensor);
}

absl::StatusOr<NamedTensor> ReadNamedTensorFile(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const bool npy, IsNpy(path));
  ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                        npy ? ReadFile(path) : ReadFile(path, kMaxProtobufBytes));
  if (!npy) return InContext(ParseNamedTensorProto(bytes), path.string());
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, InContext(ParseNpy(bytes), path.string()));
  return NamedTensor{.tensor = std::move(tensor)};
}

absl::Status WriteTensorFile(const std::filesystem::path& path, const Tensor& tensor,
                             std::string_view name) {
  ABSL_ASSIGN_OR_RETURN(const bool npy, IsNpy(path));
  ABSL_ASSIGN_OR_RETURN(
      const std::string bytes,
      InContext(npy ? SerializeNpy(tensor) : SerializeTensorProto(tensor, name), path.string()));
  return WriteFile(path, bytes);
}

absl::StatusOr<Tensor> ParseTensorProto(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(NamedTensor named, ParseNamedTensorProto(bytes));
  return std::move(named.tensor);
}

absl::StatusOr<std::string> SerializeTensorProto(const Tensor& tensor, std::string_view name) {
  if (!tensor.present()) return Invalid("the tensor is absent");
  ABSL_RETURN_IF_ERROR(RequireOnHost(tensor, "the tensor"));
  if (tensor.kind() != ValueKind::kTensor)
    return Invalid(tensor.type().ToString(), " is no tensor; WriteValueFile writes it");
  if (tensor.bytes().size() + name.size() > kMaxWrittenProtobufBytes)
    return Invalid(tensor.type().ToString(), " is too large for a protobuf, which holds 2 GiB");
  onnx::TensorProto proto;
  proto.set_name(name);
  TensorToProto(tensor, proto);
  return proto.SerializeAsString();
}

}  // namespace temper
