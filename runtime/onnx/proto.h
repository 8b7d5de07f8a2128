#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "runtime/graph/graph.h"

// Conversions to and from protobuf messages. Only this folder includes protobuf's headers.
namespace temper {

absl::StatusOr<DType> DTypeFromProto(int32_t data_type);
absl::StatusOr<DeclaredType> DeclaredTypeFromProto(const onnx::TypeProto& proto);

// With an empty `folder`, external data is refused.
absl::StatusOr<Tensor> TensorFromProto(const onnx::TensorProto& proto,
                                       const std::filesystem::path& folder);
void TensorToProto(const Tensor& tensor, onnx::TensorProto& proto);

absl::StatusOr<Graph> GraphFromProto(const onnx::ModelProto& model,
                                     const std::filesystem::path& folder);
void GraphToProto(const Graph& graph, onnx::ModelProto& model);

}  // namespace temper
