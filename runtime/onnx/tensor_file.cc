#include "runtime/onnx/tensor_file.h"

#include "absl/strings/ascii.h"

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/onnx/proto.h"

namespace temper {
namespace {

absl::StatusOr<bool> IsNpy(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().string());
  if (extension != ".npy" && extension != ".pb")
    return Invalid(path.string(), ": expected the extension .npy or .pb");
  return extension == ".npy";
}

}  // namespace

absl::StatusOr<Tensor> ReadTensorFile(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const bool npy, IsNpy(path));
  ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                        npy ? ReadFile(path) : ReadFile(path, kMaxProtobufBytes));
  return InContext(npy ? ParseNpy(bytes) : ParseTensorProto(bytes), path.string());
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
  onnx::TensorProto proto;
  if (bytes.empty() || bytes.size() > kMaxProtobufBytes || !proto.ParseFromString(bytes))
    return Invalid("not an ONNX tensor: the protobuf is truncated or damaged");
  return TensorFromProto(proto, {});
}

absl::StatusOr<std::string> SerializeTensorProto(const Tensor& tensor, std::string_view name) {
  onnx::TensorProto proto;
  proto.set_name(name);
  TensorToProto(tensor, proto);
  if (proto.ByteSizeLong() > kMaxProtobufBytes)
    return Invalid(tensor.type().ToString(), " is too large for a protobuf");
  return proto.SerializeAsString();
}

}  // namespace temper
