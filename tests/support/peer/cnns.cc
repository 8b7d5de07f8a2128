#include "tests/support/peer/cnns.h"

#include <algorithm>
#include <cmath>

#include "kernels/testing/node_draft.h"
#include "runtime/graph/builder.h"
#include "runtime/graph/structure.h"
#include "runtime/onnx/model.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

Tensor RandomTensor(const Dims& dims, FillRule rule, int64_t seed, double scale) {
  Tensor tensor = MakeFilled(SmallType(DType::kFloat32, dims), {rule, seed}).value();
  for (float& value : tensor.mutable_data<float>()) value *= static_cast<float>(scale);
  return tensor;
}

// Returns weights that are scaled so that activations neither vanish nor explode from layer to
// layer.
Tensor RandomFilters(const Dims& dims, int64_t seed) {
  const int64_t filters = *std::ranges::find_if(dims, [](int64_t dim) { return dim > 1; });
  const int64_t fan_in = SmallType(DType::kFloat32, dims).elements() / filters;
  return RandomTensor(dims, FillRule::kUniform, seed, std::sqrt(6.0 / static_cast<double>(fan_in)));
}

}  // namespace

Graph LoadLightCnn(std::string_view name) {
  Graph graph =
      LoadModel(absl::StrCat(TEMPER_ONNX_TEST_DATA "/light/light_", name, ".onnx")).value();
  // The IR version of these models lists every initializer as an input.
  graph.optional_inputs.clear();
  const Uses uses(graph);
  std::vector<bool> replaced(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (node.op != "ConstantOfShape") continue;
    replaced[index] = true;
    const ValueId id = node.outputs[0];
    const Dims dims = ToInt64s(graph.values[node.inputs[0]].constant);
    graph.values[node.inputs[0]].constant = Tensor();
    if (uses.count(id) == 0) continue;
    const Node& reader = graph.nodes[uses.last_reader(id)];
    const bool is_scale = reader.op == "BatchNormalization"
                              ? id == reader.inputs[1] || id == reader.inputs[4]
                              : reader.op == "Unsqueeze" &&
                                    graph.nodes[uses.last_reader(reader.outputs[0])].op == "Mul";
    if (dims.size() > 1) {
      graph.values[id].constant = RandomFilters(dims, id);
    } else {
      graph.values[id].constant = is_scale ? RandomTensor(dims, FillRule::kPositive, id, 0.7)
                                           : RandomTensor(dims, FillRule::kUniform, id, 0.1);
    }
  }
  EraseNodes(graph, replaced);
  return graph;
}

Graph WithoutFinalSoftmax(Graph graph) {
  if (const Node last = graph.nodes.back(); last.op == "Softmax") {
    graph.outputs = {{std::string(graph.NameOf(last.inputs[0])), last.inputs[0]}};
    graph.nodes.pop_back();
  }
  return graph;
}

Graph MobileNet(int64_t batch) {
  GraphBuilder builder(21, "mobilenet");
  builder.AddInput("image",
                   DeclaredType::Exactly(SmallType(DType::kFloat32, {batch, 3, 224, 224})));
  std::string last = "image";
  int64_t channels = 3;
  int64_t layer = 0;
  const auto convolve = [&](int64_t filters, int64_t kernel, int64_t stride, int64_t groups) {
    const std::string name = absl::StrCat("conv", ++layer);
    builder
        .AddConstant(name + "/w",
                     RandomFilters({filters, channels / groups, kernel, kernel}, layer))
        .AddNode("Conv", {last, name + "/w"}, {name},
                 {{"group", groups}, {"strides", Dims(2, stride)}, {"pads", Dims(4, kernel / 2)}})
        .AddNode("Relu", {name}, {name + "/relu"});
    last = name + "/relu";
    channels = filters;
  };
  convolve(32, 3, 2, 1);
  for (const int64_t filters : {64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024}) {
    convolve(channels, 3, filters > channels && filters > 64 ? 2 : 1, channels);
    convolve(filters, 1, 1, 1);
  }
  return builder.AddNode("GlobalAveragePool", {last}, {"features"}).AddOutput("features").Build();
}

Graph SmallCnn() {
  GraphBuilder builder(21, "small");
  builder.AddInput("image", {DType::kFloat32, {{{.symbol = "N"}, {1}, {28}, {28}}}});
  const auto vector = [&](const std::string& name, int64_t size, double value) {
    builder.AddConstant(name, SmallTensor(DType::kFloat32, {size}, std::vector(size, value)));
    return name;
  };
  std::string last = "image";
  for (int64_t channels = 1; const int64_t filters : {16, 32}) {
    const std::string name = absl::StrCat("conv", filters);
    builder
        .AddConstant(name + "/w",
                     RandomFilters({filters, std::exchange(channels, filters), 3, 3}, filters))
        .AddNode("Conv", {last, name + "/w"}, {name}, {{"pads", Dims(4, 1)}})
        .AddNode("BatchNormalization",
                 {name, vector(name + "/scale", filters, 1), vector(name + "/bias", filters, 0),
                  vector(name + "/mean", filters, 0), vector(name + "/var", filters, 1)},
                 {name + "/norm"})
        .AddNode("Relu", {name + "/norm"}, {name + "/relu"})
        .AddNode("MaxPool", {name + "/relu"}, {name + "/pool"},
                 {{"kernel_shape", Dims(2, 2)}, {"strides", Dims(2, 2)}});
    last = name + "/pool";
  }
  return builder.AddConstant("ratio", SmallTensor(DType::kFloat32, {}, {0.1}))
      .AddConstant("dense/w", RandomFilters({10, 32 * 7 * 7}, 1))
      .AddNode("Flatten", {last}, {"features"})
      .AddNode("Dropout", {"features", "ratio"}, {"kept"})
      .AddNode("Gemm", {"kept", "dense/w", vector("dense/bias", 10, 0)}, {"scores"},
               {{"transB", int64_t{1}}})
      .AddOutput("scores", DeclaredType{DType::kFloat32})
      .Build();
}

TensorMap RandomInputs(const Graph& graph) {
  TensorMap inputs;
  for (const Port& input : graph.inputs)
    inputs[input.name] =
        RandomTensor(input.declared->FixedDims().value(), FillRule::kUniform, 1, 1);
  return inputs;
}

}  // namespace temper
