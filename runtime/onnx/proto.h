#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"

#include "runtime/base/limits.h"
#include "runtime/onnx/model.h"

// Conversions to and from protobuf messages. Only this folder includes protobuf's headers.
namespace temper {

// What we let a message grow to. Protobuf aborts on measuring one past its limit, so sizes are
// estimated beforehand, and this leaves room for the error.
inline constexpr size_t kMaxWrittenProtobufBytes = kMaxProtobufBytes - (size_t{64} << 10);

inline bool IsDefaultDomain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

// The version of ONNX's own domain that a model or a function imports. Of several, the highest
// counts.
std::optional<int> ImportedOpset(const auto& proto) {
  std::optional<int> highest;
  for (const onnx::OperatorSetIdProto& opset : proto.opset_import()) {
    if (!IsDefaultDomain(opset.domain())) continue;
    highest = static_cast<int>(
        std::clamp<int64_t>(opset.version(), highest.value_or(0), std::numeric_limits<int>::max()));
  }
  return highest;
}

absl::StatusOr<DType> DTypeFromProto(int32_t data_type);
absl::StatusOr<DeclaredType> DeclaredTypeFromProto(const onnx::TypeProto& proto);

absl::StatusOr<Tensor> TensorFromProto(const onnx::TensorProto& proto,
                                       const WeightOptions& weights);
// Fills in the zeros. `heap_bytes` counts what one model's sparse tensors take outside any budget.
absl::StatusOr<Tensor> TensorFromSparseProto(const onnx::SparseTensorProto& proto,
                                             const WeightOptions& weights, size_t& heap_bytes);
// All but the elements.
void TensorTypeToProto(const TensorType& type, onnx::TensorProto& proto);
void TensorToProto(const Tensor& tensor, onnx::TensorProto& proto);

// Replaces each call of one of the model's own functions by that function's nodes.
absl::Status InlineLocalFunctions(onnx::ModelProto& model);

// It inlines the functions of `model` first, and takes its weights.
absl::StatusOr<Graph> GraphFromProto(onnx::ModelProto& model, const WeightOptions& weights);

using TensorWriter = absl::FunctionRef<void(const Tensor&, onnx::TensorProto&)>;
// Names and order are written as they are. `write_tensor` gets each weight and tensor attribute.
void GraphToProto(const Graph& graph, onnx::ModelProto& model,
                  TensorWriter write_tensor = TensorToProto);

}  // namespace temper
