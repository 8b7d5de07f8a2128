#include "runtime/onnx/metadata.h"

#include <map>
#include <set>
#include <string>

#include "runtime/graph/builder.h"

namespace temper {

// Each message holds only its descriptive fields.
struct Metadata {
  onnx::ModelProto model;
  onnx::GraphProto graph;
  std::map<std::string, onnx::NodeProto> nodes;  // By their first named output.
  std::map<std::string, onnx::TensorProto> initializers;
  std::map<std::string, onnx::ValueInfoProto> inputs;
  std::map<std::string, onnx::ValueInfoProto> outputs;
  std::map<std::string, onnx::ValueInfoProto> values;
};

namespace {

// Up to this IR version, a model must list every initializer as an input.
constexpr int64_t kLastIrWithListedInitializers = 3;

// Returns only the doc string and the properties of a model, graph, node, value or tensor.
template <typename Proto>
Proto DescriptionOf(const Proto& proto) {
  Proto kept;
  if (!proto.doc_string().empty()) kept.set_doc_string(proto.doc_string());
  *kept.mutable_metadata_props() = proto.metadata_props();
  return kept;
}

// Denotations say that a value is an image, or an axis its channels.
void CopyDenotations(const onnx::ValueInfoProto& from, onnx::ValueInfoProto& to) {
  if (from.type().has_denotation()) to.mutable_type()->set_denotation(from.type().denotation());
  const onnx::TensorShapeProto& shape = from.type().tensor_type().shape();
  if (shape.dim_size() != to.type().tensor_type().shape().dim_size()) return;
  for (int axis = 0; axis < shape.dim_size(); ++axis) {
    if (!shape.dim(axis).has_denotation()) continue;
    to.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(axis)->set_denotation(
        shape.dim(axis).denotation());
  }
}

// Whether an attribute is kept as metadata. An internal one is, unless it holds tensors: those
// could refer to external data, which a saved model would lack.
bool IsKept(const onnx::AttributeProto& attribute) {
  return IsInternalAttribute(attribute.name()) && !attribute.has_t() && !attribute.has_g() &&
         !attribute.has_sparse_tensor() && attribute.tensors().empty() &&
         attribute.graphs().empty() && attribute.sparse_tensors().empty();
}

template <typename Proto>
void KeepUnlessEmpty(const std::string& key, Proto description,
                     std::map<std::string, Proto>& kept) {
  if (description.ByteSizeLong() > 0) kept.emplace(key, std::move(description));
}

template <typename Proto>
void Restore(const std::string& key, const std::map<std::string, Proto>& kept, Proto& proto) {
  if (const auto found = kept.find(key); found != kept.end()) proto.MergeFrom(found->second);
}

void RestorePort(const std::map<std::string, onnx::ValueInfoProto>& kept,
                 onnx::ValueInfoProto& port) {
  const auto found = kept.find(port.name());
  if (found == kept.end()) return;
  port.MergeFrom(DescriptionOf(found->second));
  if (port.has_type()) CopyDenotations(found->second, port);
}

std::shared_ptr<Metadata> Read(const onnx::GraphProto& graph) {
  auto metadata = std::make_shared<Metadata>();
  metadata->graph = DescriptionOf(graph);
  *metadata->graph.mutable_quantization_annotation() = graph.quantization_annotation();
  for (const onnx::NodeProto& node : graph.node()) {
    onnx::NodeProto description = DescriptionOf(node);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (IsKept(attribute)) *description.add_attribute() = attribute;
    }
    KeepUnlessEmpty(FirstNamedOutput(node), std::move(description), metadata->nodes);
  }
  for (const onnx::TensorProto& weight : graph.initializer())
    KeepUnlessEmpty(weight.name(), DescriptionOf(weight), metadata->initializers);
  for (const onnx::ValueInfoProto& value : graph.value_info())
    KeepUnlessEmpty(value.name(), DescriptionOf(value), metadata->values);
  // Inputs and outputs are kept whole, because their types hold the denotations.
  for (const onnx::ValueInfoProto& port : graph.input())
    metadata->inputs.emplace(port.name(), port);
  for (const onnx::ValueInfoProto& port : graph.output())
    metadata->outputs.emplace(port.name(), port);
  return metadata;
}

bool ListsEveryInitializer(const onnx::GraphProto& graph) {
  std::set<std::string_view> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) inputs.insert(input.name());
  for (const onnx::NodeProto& node : graph.node()) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g() && !ListsEveryInitializer(attribute.g())) return false;
    }
  }
  return std::ranges::all_of(graph.initializer(), [&](const onnx::TensorProto& weight) {
    return inputs.contains(weight.name());
  });
}

}  // namespace

std::shared_ptr<const Metadata> ReadMetadata(const onnx::GraphProto& graph) { return Read(graph); }

std::shared_ptr<const Metadata> ReadMetadata(const onnx::ModelProto& model) {
  std::shared_ptr<Metadata> metadata = Read(model.graph());
  onnx::ModelProto& kept = metadata->model = DescriptionOf(model);
  kept.set_ir_version(model.ir_version());
  if (model.has_producer_name()) kept.set_producer_name(model.producer_name());
  if (model.has_producer_version()) kept.set_producer_version(model.producer_version());
  if (model.has_domain()) kept.set_domain(model.domain());
  if (model.has_model_version()) kept.set_model_version(model.model_version());
  return metadata;
}

void WriteMetadata(const Metadata& metadata, onnx::GraphProto& graph) {
  graph.MergeFrom(metadata.graph);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    Restore(FirstNamedOutput(node), metadata.nodes, node);
    for (const std::string& output : node.output()) {
      const auto value = metadata.values.find(output);
      if (value != metadata.values.end())
        (*graph.add_value_info() = value->second).set_name(output);
    }
  }
  for (onnx::TensorProto& weight : *graph.mutable_initializer())
    Restore(weight.name(), metadata.initializers, weight);
  for (onnx::ValueInfoProto& port : *graph.mutable_input()) RestorePort(metadata.inputs, port);
  for (onnx::ValueInfoProto& port : *graph.mutable_output()) RestorePort(metadata.outputs, port);
}

void WriteMetadata(const Metadata& metadata, onnx::ModelProto& model) {
  const int64_t ir_version = model.ir_version();
  model.MergeFrom(metadata.model);
  // A model of IR version 3 must list its weights as inputs. Under a later version, other runtimes
  // would take those for inputs that a run may override, and would not fold them.
  const bool stays_early = metadata.model.ir_version() == kLastIrWithListedInitializers &&
                           ListsEveryInitializer(model.graph());
  model.set_ir_version(stays_early ? kLastIrWithListedInitializers : ir_version);
}

}  // namespace temper
