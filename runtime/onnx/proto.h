#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>

#include "runtime/onnx/model.h"

// Conversions to and from protobuf messages. Only this folder includes protobuf's headers.
namespace temper {

inline bool IsDefaultDomain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

// The version of ONNX's own domain that a model or a function imports.
std::optional<int> ImportedOpset(const auto& proto) {
  for (const onnx::OperatorSetIdProto& opset : proto.opset_import()) {
    if (IsDefaultDomain(opset.domain()))
      return static_cast<int>(
          std::clamp<int64_t>(opset.version(), 0, std::numeric_limits<int>::max()));
  }
  return std::nullopt;
}

absl::StatusOr<DType> DTypeFromProto(int32_t data_type);
absl::StatusOr<DeclaredType> DeclaredTypeFromProto(const onnx::TypeProto& proto);

absl::StatusOr<Tensor> TensorFromProto(const onnx::TensorProto& proto,
                                       const WeightOptions& weights);
void TensorToProto(const Tensor& tensor, onnx::TensorProto& proto);

// Replaces each call of one of the model's own functions by that function's nodes.
absl::Status InlineLocalFunctions(onnx::ModelProto& model);

// It inlines the functions of `model` first, and takes its weights.
absl::StatusOr<Graph> GraphFromProto(onnx::ModelProto& model, const WeightOptions& weights);
void GraphToProto(const Graph& graph, onnx::ModelProto& model);

}  // namespace temper
