#include "repro/case/onnx/equivalent_graph.h"

#include <onnx/defs/schema.h>

#include <utility>

#include "kernels/testing/node_draft.h"
#include "repro/case/onnx/schema.h"
#include "runtime/graph/structure.h"
#include "runtime/graph/subgraph.h"

namespace temper {
namespace {

std::optional<Attribute> DefaultOf(const onnx::OpSchema& schema,
                                   const onnx::AttributeProto& value) {
  // Clip's text gives the limits of the input's type, and its schema those of float. An early
  // schema of GRU misspells its direction.
  if (schema.Name() == "Clip" || value.s() == "foward") return std::nullopt;
  switch (value.type()) {
    case onnx::AttributeProto::INT:
      return value.i();
    case onnx::AttributeProto::FLOAT:
      return value.f();
    case onnx::AttributeProto::STRING:
      return value.s();
    case onnx::AttributeProto::INTS:
      return Dims(value.ints().begin(), value.ints().end());
    case onnx::AttributeProto::STRINGS:
      return Strings(value.strings().begin(), value.strings().end());
    default:
      return std::nullopt;
  }
}

// Appends an absent operand for each optional parameter that follows `operands`. ONNX does not
// allow every count in between: BatchNormalization has one output or all.
void AppendAbsent(std::span<const onnx::OpSchema::FormalParameter> parameters,
                  std::vector<ValueId>& operands) {
  while (operands.size() < parameters.size() &&
         parameters[operands.size()].GetOption() == onnx::OpSchema::Optional)
    operands.push_back(kNoValue);
}

// Returns the attribute of a Constant node with this value, in any form that the opset has.
Attributes DrawConstantForm(const Tensor& tensor, int opset, Random& random) {
  constexpr int kListsSince = 12;
  const bool is_scalar = tensor.dims().empty();
  if (opset >= kListsSince && tensor.dims().size() <= 1 && random.OneIn(2)) {
    if (const auto floats = tensor.data<float>(); tensor.dtype() == DType::kFloat32) {
      if (is_scalar) return {{"value_float", floats[0]}};
      return {{"value_floats", std::vector(floats.begin(), floats.end())}};
    }
    if (const auto ints = tensor.data<int64_t>(); tensor.dtype() == DType::kInt64) {
      if (is_scalar) return {{"value_int", ints[0]}};
      return {{"value_ints", Dims(ints.begin(), ints.end())}};
    }
  }
  return {{"value", tensor}};
}

// Returns a tensor of any type, whose elements are extreme or often zero. Some are large enough for
// SaveModel to move them into a data file.
Tensor DrawAnyWeight(Random& random) {
  using enum FillRule;
  Dims dims(random.Between(0, 3));
  for (int64_t& dim : dims) dim = random.OneIn(16) ? 0 : random.Between(1, 4);
  if (!dims.empty() && random.OneIn(6)) dims = {random.OneOf({1, 2, 4}), random.Between(255, 257)};
  const Fill fill = {random.OneOf({kWide, kWide, kSpecial, kSpecial, kTies, kZeros}),
                     random.Between(0, 999)};
  return MakeFilled(SmallType(random.Pick(kAllDTypes), dims), fill).value();
}

bool IsOptionalInput(const Graph& graph, ValueId id) {
  return std::ranges::count(graph.optional_inputs, id, &Port::value) > 0;
}

class GraphRestater {
 public:
  explicit GraphRestater(EncodingChoices& choices) : choices_(choices) {}

  void Restate(Graph& graph, bool is_main) {
    SortNodes(graph).IgnoreError();
    for (Node& node : graph.nodes) RestateNode(node, graph.opset);
    while (choices_.Applies(Transformation::kUnused)) AddWeight(graph, Transformation::kUnused);
    if (is_main && choices_.Has(Transformation::kExtraWeights)) AddWeightsAsOutputs(graph);
    if (choices_.Has(Transformation::kConstantNodes)) ExchangeConstants(graph);
    if (is_main) ListWeights(graph);
  }

 private:
  void RestateNode(Node& node, int opset) {
    for (const auto& [attribute, subgraph] : SubgraphsOf(node)) {
      Graph body = *subgraph;
      Restate(body, /*is_main=*/false);
      node.attributes.find(attribute)->second = std::make_shared<const Graph>(std::move(body));
    }
    const onnx::OpSchema* const schema = onnx::OpSchemaRegistry::Schema(node.op, opset);
    if (schema == nullptr) return;
    if (choices_.Has(Transformation::kDefaults)) WriteOutDefaults(*schema, node);
    if (node.captures == 0 && choices_.Applies(Transformation::kEmptyNames))
      AppendAbsent(schema->inputs(), node.inputs);
    if (choices_.Applies(Transformation::kEmptyNames))
      AppendAbsent(schema->outputs(), node.outputs);
  }

  void WriteOutDefaults(const onnx::OpSchema& schema, Node& node) {
    // The schema's own table has no fixed order.
    Attributes defaults;
    for (const auto& [name, attribute] : schema.attributes()) {
      if (std::optional<Attribute> value = DefaultOf(schema, attribute.default_value))
        defaults.emplace(name, *std::move(value));
    }
    for (const auto& entry : defaults) {
      if (!choices_.Applies(Transformation::kDefaults, 4)) node.attributes.insert(entry);
    }
  }

  ValueId AddWeight(Graph& graph, Transformation transformation) {
    return graph.AddConstant(absl::StrCat("added weight ", ++added_),
                             DrawAnyWeight(choices_.For(transformation)));
  }

  void AddWeightsAsOutputs(Graph& graph) {
    for (int count = 0; count < 3; ++count) {
      const ValueId id = AddWeight(graph, Transformation::kExtraWeights);
      const Value& weight = graph.values[id];
      graph.outputs.push_back({weight.name, id, DeclaredType::Exactly(weight.constant.type())});
    }
  }

  // Turns some Constant nodes into initializers, and some initializers into Constant nodes. Such a
  // node stands just before its first reader, so that both often end up in one function.
  void ExchangeConstants(Graph& graph) {
    Random& random = choices_.For(Transformation::kConstantNodes);
    std::erase_if(graph.nodes, [&](const Node& node) {
      Tensor value = ValueOfConstantNode(node);
      if (!value.present() || random.OneIn(4)) return false;
      graph.values[node.outputs[0]].constant = std::move(value);
      return true;
    });
    const DTypeSet allowed = OnnxOutputDTypes("Constant", graph.opset);
    std::vector<bool> is_decided(graph.values.size());
    const auto decide = [&](ValueId id) {
      if (id == kNoValue || is_decided[id]) return;
      is_decided[id] = true;
      Tensor& value = graph.values[id].constant;
      if (!value.present() || !allowed.contains(value.dtype()) || IsOptionalInput(graph, id) ||
          random.OneIn(3))
        return;
      graph.nodes.push_back(
          {"Constant", {}, {id}, DrawConstantForm(std::exchange(value, {}), graph.opset, random)});
    };
    for (Node& node : std::exchange(graph.nodes, {})) {
      std::ranges::for_each(node.inputs, decide);
      graph.nodes.push_back(std::move(node));
    }
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) decide(id);
  }

  // Makes some or all weights optional inputs, and gives every optional input a position.
  void ListWeights(Graph& graph) {
    Random& random = choices_.For(Transformation::kListedWeights);
    const int one_in = random.OneOf({1, 2});
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      const Value& value = graph.values[id];
      if (value.constant.present() && !IsOptionalInput(graph, id) &&
          choices_.Applies(Transformation::kListedWeights, one_in))
        graph.optional_inputs.push_back(
            {value.name, id, DeclaredType::Exactly(value.constant.type())});
    }
    random.Shuffle(graph.optional_inputs);
    const int64_t count = std::ssize(graph.optional_inputs);
    Dims positions = DistinctIndices(random, count + std::ssize(graph.inputs), count);
    std::ranges::sort(positions);
    for (int64_t i = 0; i < count; ++i) graph.optional_inputs[i].position = positions[i];
  }

  EncodingChoices& choices_;
  int added_ = 0;
};

}  // namespace

Graph EquivalentGraph(Graph graph, EncodingChoices& choices) {
  GraphRestater(choices).Restate(graph, /*is_main=*/true);
  return graph;
}

Tensor ValueOfConstantNode(const Node& node) {
  if (node.op != "Constant" || node.attributes.size() != 1) return {};
  const Attribute& value = node.attributes.begin()->second;
  if (const auto* one = std::get_if<float>(&value)) return Tensor::From<float>({}, {*one}).value();
  if (const auto* one = std::get_if<int64_t>(&value))
    return Tensor::From<int64_t>({}, {*one}).value();
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return Tensor::From({std::ssize(*list)}, std::span(*list)).value();
  if (const auto* list = std::get_if<Dims>(&value)) return IndexTensor(*list);
  const auto* const tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr ? *tensor : Tensor();
}

}  // namespace temper
