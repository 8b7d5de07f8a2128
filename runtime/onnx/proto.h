#pragma once

#include <onnx/onnx_pb.h>

#include "runtime/onnx/model.h"

// Conversions to and from protobuf messages. Only this folder includes protobuf's headers.
namespace temper {

absl::StatusOr<DType> DTypeFromProto(int32_t data_type);
absl::StatusOr<DeclaredType> DeclaredTypeFromProto(const onnx::TypeProto& proto);

absl::StatusOr<Tensor> TensorFromProto(const onnx::TensorProto& proto,
                                       const WeightOptions& weights);
void TensorToProto(const Tensor& tensor, onnx::TensorProto& proto);

absl::StatusOr<Graph> GraphFromProto(const onnx::ModelProto& model, const WeightOptions& weights);
void GraphToProto(const Graph& graph, onnx::ModelProto& model);

}  // namespace temper
