#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"

#include "runtime/graph/builder.h"
#include "runtime/onnx/proto.h"

namespace temper {
namespace {

bool IsDefaultDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

absl::StatusOr<Attribute> AttributeFromProto(const onnx::AttributeProto& proto,
                                             const WeightOptions& weights) {
  switch (proto.type()) {
    case onnx::AttributeProto::INT:
      return Attribute(proto.i());
    case onnx::AttributeProto::FLOAT:
      return Attribute(proto.f());
    case onnx::AttributeProto::STRING:
      return Attribute(proto.s());
    case onnx::AttributeProto::INTS:
      return Attribute(Dims(proto.ints().begin(), proto.ints().end()));
    case onnx::AttributeProto::FLOATS:
      return Attribute(std::vector<float>(proto.floats().begin(), proto.floats().end()));
    case onnx::AttributeProto::TENSOR:
      return TensorFromProto(proto.t(), weights);
    case onnx::AttributeProto::UNDEFINED:
      return Invalid("it has no type");
    default:
      return Unsupported("type ", onnx::AttributeProto::AttributeType_Name(proto.type()),
                         " is not supported");
  }
}

absl::Status AddNode(const onnx::NodeProto& node, const WeightOptions& weights,
                     GraphBuilder& builder) {
  Attributes attributes;
  for (const onnx::AttributeProto& proto : node.attribute()) {
    absl::StatusOr<Attribute> attribute = AttributeFromProto(proto, weights);
    if (attribute.ok() && attributes.contains(proto.name()))
      attribute = Invalid("it is given twice");
    if (!attribute.ok()) {
      const std::string& name =
          node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
      return InContext(attribute.status(), absl::StrCat("node '", name, "' (", node.op_type(),
                                                        "): attribute '", proto.name(), "'"));
    }
    attributes.emplace(proto.name(), *std::move(attribute));
  }
  builder.AddNode(IsDefaultDomain(node.domain()) ? node.op_type()
                                                 : absl::StrCat(node.domain(), ".", node.op_type()),
                  {node.input().begin(), node.input().end()},
                  {node.output().begin(), node.output().end()}, std::move(attributes), node.name());
  return absl::OkStatus();
}

absl::StatusOr<int> OpsetOf(const onnx::ModelProto& model) {
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    if (IsDefaultDomain(opset.domain()))
      return static_cast<int>(
          std::clamp<int64_t>(opset.version(), 0, std::numeric_limits<int>::max()));
  }
  // Imports came with IR version 3.
  if (model.ir_version() == 1 || model.ir_version() == 2) return 1;
  if (model.opset_import_size() > 0)
    return Unsupported("the domain '", model.opset_import(0).domain(), "' is not supported");
  return Invalid("the model imports no opset; is the file truncated?");
}

}  // namespace

absl::StatusOr<DeclaredType> DeclaredTypeFromProto(const onnx::TypeProto& proto) {
  if (proto.value_case() == onnx::TypeProto::VALUE_NOT_SET) return Invalid("it has no type");
  if (!proto.has_tensor_type())
    return Unsupported("only dense tensors are supported, not sequences, maps or optionals");
  DeclaredType type;
  ABSL_ASSIGN_OR_RETURN(type.dtype, DTypeFromProto(proto.tensor_type().elem_type()));
  if (!proto.tensor_type().has_shape()) return type;
  type.dims.emplace();
  for (const onnx::TensorShapeProto::Dimension& dim : proto.tensor_type().shape().dim()) {
    // Some exporters write -1 for a dimension that binds at run time.
    type.dims->push_back(
        {dim.has_dim_value() ? std::max<int64_t>(dim.dim_value(), -1) : -1, dim.dim_param()});
  }
  return type;
}

absl::StatusOr<Graph> GraphFromProto(const onnx::ModelProto& model, const WeightOptions& weights) {
  if (!model.has_graph()) return Invalid("the model has no graph; is the file truncated?");
  const onnx::GraphProto& graph = model.graph();
  if (graph.sparse_initializer_size() > 0)
    return Unsupported("sparse initializers are not supported");
  ABSL_ASSIGN_OR_RETURN(const int opset, OpsetOf(model));
  GraphBuilder builder(opset, graph.name());

  absl::flat_hash_set<std::string_view> constants;
  for (const onnx::TensorProto& proto : graph.initializer()) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                          InContext(TensorFromProto(proto, weights),
                                    absl::StrCat("initializer '", proto.name(), "'")));
    builder.AddConstant(proto.name(), std::move(tensor));
    constants.insert(proto.name());
  }
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (constants.contains(input.name())) continue;
    ABSL_ASSIGN_OR_RETURN(DeclaredType type, InContext(DeclaredTypeFromProto(input.type()),
                                                       absl::StrCat("input '", input.name(), "'")));
    builder.AddInput(input.name(), std::move(type));
  }
  for (const onnx::NodeProto& node : graph.node())
    ABSL_RETURN_IF_ERROR(AddNode(node, weights, builder));
  for (const onnx::ValueInfoProto& output : graph.output()) {
    std::optional<DeclaredType> type;
    if (output.type().value_case() != onnx::TypeProto::VALUE_NOT_SET) {
      ABSL_ASSIGN_OR_RETURN(type, InContext(DeclaredTypeFromProto(output.type()),
                                            absl::StrCat("output '", output.name(), "'")));
    }
    builder.AddOutput(output.name(), std::move(type));
  }
  return builder.Build();
}

}  // namespace temper
