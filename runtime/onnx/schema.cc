#include "runtime/onnx/schema.h"

#include <onnx/checker.h>
#include <onnx/common/version.h>
#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include "runtime/onnx/proto.h"

namespace temper {
namespace {

DTypeSet FirstDTypes(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  DTypeSet allowed;
  if (parameters.empty()) return allowed;
  for (const std::string* name : parameters.front().GetTypes()) {
    for (const DType dtype : kAllDTypes) {
      if (*name == absl::StrCat("tensor(", Name(dtype), ")")) allowed = allowed | DTypeSet{dtype};
    }
  }
  return allowed;
}

}  // namespace

std::string OnnxVersion() { return onnx::LAST_RELEASE_VERSION; }

DTypeSet OnnxInputDTypes(std::string_view op, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(std::string(op), opset);
  return schema == nullptr ? DTypeSet() : FirstDTypes(schema->inputs());
}

DTypeSet OnnxOutputDTypes(std::string_view op, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(std::string(op), opset);
  return schema == nullptr ? DTypeSet() : FirstDTypes(schema->outputs());
}

absl::StatusOr<InferredTypes> InferWithOnnx(const Graph& graph) {
  onnx::ModelProto model = GraphToProto(graph);
  model.mutable_graph()->clear_output();
  try {
    onnx::checker::check_model(model);
    onnx::shape_inference::InferShapes(
        model, onnx::OpSchemaRegistry::Instance(),
        onnx::ShapeInferenceOptions(/*check_type_val=*/true, /*strict_mode_val=*/1));
  } catch (const std::exception& error) {
    return Invalid(error.what());
  }
  InferredTypes types;
  for (const onnx::ValueInfoProto& info : model.graph().value_info()) {
    if (absl::StatusOr<DeclaredType> type = DeclaredTypeFromProto(info.type()); type.ok())
      types.emplace(info.name(), *std::move(type));
  }
  return types;
}

}  // namespace temper
