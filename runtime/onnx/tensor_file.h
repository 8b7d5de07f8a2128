#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/tensor/tensor.h"

// Tensors in NumPy's .npy format and as ONNX TensorProto (.pb).
namespace temper {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// The extension picks the format. Errors name the file.
absl::StatusOr<Tensor> ReadTensorFile(const std::filesystem::path& path);
// The same, with the name that a .pb file may give its tensor.
absl::StatusOr<NamedTensor> ReadNamedTensorFile(const std::filesystem::path& path);
absl::Status WriteTensorFile(const std::filesystem::path& path, const Tensor& tensor,
                             std::string_view name = "");

// Either byte order, and C or Fortran order. NumPy has no bfloat16.
absl::StatusOr<Tensor> ParseNpy(std::string_view bytes);
absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor);

// The format of MNIST.
absl::StatusOr<Tensor> ParseIdx(std::string_view bytes);
absl::StatusOr<std::string> SerializeIdx(const Tensor& tensor);

absl::StatusOr<Tensor> ParseTensorProto(std::string_view bytes);
absl::StatusOr<std::string> SerializeTensorProto(const Tensor& tensor, std::string_view name = "");

}  // namespace temper
