#include "repro/case/onnx/schema.h"

#include <onnx/checker.h>
#include <onnx/common/version.h>
#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include "absl/strings/strip.h"

#include "repro/case/onnx/corrected_schemas.h"
#include "runtime/graph/subgraph.h"
#include "runtime/onnx/proto.h"

namespace temper {
namespace {

DTypeSet FirstDTypes(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  DTypeSet allowed;
  if (parameters.empty()) return allowed;
  for (const std::string* name : parameters.front().GetTypes()) {
    const std::optional<DType> dtype =
        DTypeFromName(absl::StripSuffix(absl::StripPrefix(*name, "tensor("), ")"));
    if (dtype) allowed = allowed | DTypeSet{*dtype};
  }
  return allowed;
}

// Some operators of the first opsets have no inference, which strict mode would blame on the
// nodes that follow them.
bool AllHaveInference(const Graph& graph) {
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op, graph.opset);
    return schema != nullptr && schema->has_type_and_shape_inference_function() &&
           std::ranges::all_of(SubgraphsOf(node),
                               [](const auto& entry) { return AllHaveInference(*entry.second); });
  });
}

}  // namespace

std::string OnnxVersion() { return onnx::LAST_RELEASE_VERSION; }

std::vector<std::string> OnnxOperatorNames() {
  std::vector<std::string> names;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (schema.domain().empty()) names.push_back(schema.Name());
  }
  std::ranges::sort(names);
  return names;
}

DTypeSet OnnxInputDTypes(std::string_view op, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(std::string(op), opset);
  return schema == nullptr ? DTypeSet() : FirstDTypes(schema->inputs());
}

DTypeSet OnnxOutputDTypes(std::string_view op, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(std::string(op), opset);
  return schema == nullptr ? DTypeSet() : FirstDTypes(schema->outputs());
}

absl::Status CheckWithOnnx(std::string_view bytes) {
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes)) return Invalid("the protobuf is truncated or damaged");
  try {
    onnx::checker::check_model(model);
  } catch (const std::exception& error) {
    return Invalid(error.what());
  }
  return absl::OkStatus();
}

absl::StatusOr<InferredTypes> InferWithOnnx(const Graph& graph) {
  // The fuzzer calls this for each case, and heap allocations are slow under ASan.
  google::protobuf::Arena arena;
  auto& model = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  GraphToProto(graph, model);
  model.mutable_graph()->clear_output();
  const bool is_strict = AllHaveInference(graph);
  const CorrectedSchemas schemas(/*has_untyped_values=*/!is_strict);
  try {
    onnx::checker::check_model(model);
    onnx::shape_inference::InferShapes(
        model, &schemas,
        onnx::ShapeInferenceOptions(/*check_type_val=*/true,
                                    /*strict_mode_val=*/is_strict ? 1 : 0));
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
