#include "absl/strings/match.h"

#include "fuzz/generator/graph/case_mutator.h"
#include "kernels/builtin.h"
#include "repro/case/onnx/schema.h"
#include "repro/run/case_data.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/graph/builder.h"
#include "runtime/onnx/model.h"
#include "runtime/train/differentiate.h"
#include "tests/support/helpers.h"
#include "tests/support/protobuf_bytes.h"

namespace temper {
namespace {

// ONNX must accept the serialized graph, and it must compute the same under the same names.
void ExpectSerializesFaithfully(const Graph& graph, const TensorMap& inputs) {
  const std::string bytes = SerializeModel(graph).value();
  // ONNX Runtime defines this operator in ONNX's own domain, where the checker does not know it.
  EXPECT_THAT(
      CheckWithOnnx(bytes),
      ::testing::AnyOf(IsOk(), StatusIs(absl::StatusCode::kInvalidArgument,
                                        "No Op registered for SimplifiedLayerNormalization")));
  const auto runtime = MakeRuntime({.threads = 1, .freeze_random_numbers = true});
  const auto before = Session::Compile(runtime, graph).value();
  const auto after = Session::Compile(runtime, ParseModel(bytes).value());
  ASSERT_THAT(after, IsOk());
  EXPECT_THAT((*after)->Run(inputs), IsOkAndHolds(before->Run(inputs).value()));
  EXPECT_TRUE(
      std::ranges::equal(before->outputs(), (*after)->outputs(), {}, &Port::name, &Port::name));
}

TEST(SerializeModel, WritesDifferentiatedGraphs) {
  const Graph graph = ParseGraph(R"(
      g (float[N,2] x, float[2] unused) => (float[N,2] y, float[N,2] z) <float[2] w = {2.0, 3.0}> {
        m = Mul (x, w) h = HardSwish (m) y = Mul (h, m) z = Add (x, m) })");
  const Tensor x = Floats({1, 2}, {1, -0.5});
  const TensorMap inputs = {{"x", x}, {"unused", Floats({2}, {0, 0})}};
  const auto registry = BuiltinRegistry();
  ExpectSerializesFaithfully(
      Differentiate(graph, {.wrt = {"w", "x", "unused", "h", "y", "w"}}, *registry).value(),
      inputs);
  TensorMap weighted = inputs;
  weighted["z.grad"] = x;
  ExpectSerializesFaithfully(
      Differentiate(graph, {.of = {"z"}, .wrt = {"w", "m"}, .weighted = true}, *registry).value(),
      weighted);
}

TEST(SerializeModel, WritesGradientsThroughControlFlowAndOmittedOutputs) {
  const Graph graph = ParseGraph(R"(
      g (float[2] x, float[2] w) => (float[1] y) <bool yes = {1}> {
        c = Identity (yes)
        t = If <then_branch = a () => (float[2] p) { p = Sub (w, q) q = Mul (x, x) },
                else_branch = b () => (float[2] r) { r = Neg (x) }> (c)
        "", y = Split <num_outputs = 2> (t) })");
  const Graph both = Differentiate(graph, {.wrt = {"x", "w"}}, *BuiltinRegistry()).value();
  const TensorMap inputs = {{"x", Floats({2}, {1, 2})}, {"w", Floats({2}, {3, 4})}};
  const auto after =
      Session::Compile(MakeRuntime(), ParseModel(SerializeModel(both).value()).value());
  ASSERT_THAT(after, IsOk());
  EXPECT_THAT((*after)->Run(inputs),
              IsOkAndHolds(Session::Compile(MakeRuntime(), both).value()->Run(inputs).value()));
}

TEST(SerializeModel, WritesTheGradientsOfGeneratedGraphs) {
  const auto registry = BuiltinRegistry();
  const CaseMutator mutator(registry);
  const ByName<TensorMap> no_results;
  int compared = 0;
  for (int seed = 0; seed < 60; ++seed) {
    Case c = mutator.Generate(seed);
    if (!c.is_valid()) continue;
    SCOPED_TRACE(WriteCase(c));
    CaseGraph& source = c.graphs.begin()->second;
    source.differentiated = true;
    const CaseData data(c, no_results);
    absl::StatusOr<Graph> graph = data.ForSession(source, *registry);
    const auto session = graph.ok() ? Session::Compile(MakeRuntime(), *graph) : graph.status();
    const TensorMap inputs = data.Inputs({}, source).value();
    const auto outputs = session.ok() ? (*session)->Run(inputs) : session.status();
    if (absl::IsUnimplemented(outputs.status())) continue;  // Some operators have no gradient.
    // The generator declares no shapes for the graph's own outputs, and the checker wants them.
    for (size_t i = 0; i < source.graph.outputs.size(); ++i)
      graph->outputs[i].declared = DeclaredType::Exactly(outputs.value()[i].type());
    ExpectSerializesFaithfully(*graph, inputs);
    ++compared;
  }
  EXPECT_GE(compared, 30);
}

TEST(SerializeModel, SortsNodesAndSeparatesValuesOfOneName) {
  Graph graph = ParseGraph(R"(g (float[1] x, bool c) => (float[1] y) {
      y = If <then_branch = a () => (float[1] p) { p = Sub (u, inner) inner = Neg (v) },
              else_branch = b () => (float[1] u) { u = Neg (x) }> (c)
      u = Abs (x) v = Add (u, u) })");
  for (Value& value : graph.values) {
    if (value.name == "v") value.name = "u";
  }
  graph.inputs[0].name = "renamed";
  graph.outputs[0].name = "u";
  ExpectSerializesFaithfully(
      graph, {{"renamed", Floats({1}, {-1})}, {"c", Tensor::From<bool>({}, {true}).value()}});
}

TEST(SerializeModel, RefusesClashingPortsAndUnknownValues) {
  Graph graph = ParseGraph("g (float[1] x) => (y) { y = Neg (x) }");
  graph.outputs[0].name = "x";
  EXPECT_THAT(SerializeModel(graph), IsInvalid("output 'x' has the name of another"));
  graph.nodes[0].inputs[0] = 99;
  EXPECT_THAT(SerializeModel(graph), IsInvalid("not in the graph"));
}

TEST(SerializeModel, RefusesMoreThanAProtobufHolds) {
  // The weights share their elements, so that the test needs little memory.
  const Tensor weight = Floats({1 << 20}, std::vector<double>(1 << 20));
  GraphBuilder builder(21);
  for (int i = 0; i < 513; ++i) builder.AddConstant(absl::StrCat("w", i), weight);
  EXPECT_THAT(SerializeModel(builder.AddOutput("w0").Build()), IsInvalid("SaveModel"));
}

TEST(ModelMetadata, SurvivesLoadingEditingAndSerializing) {
  const auto property = [](int number, const std::string& key) {
    return BytesField(number, BytesField(1, key) + BytesField(2, "value of " + key));
  };
  const std::string shape =
      BytesField(2, BytesField(1, IntField(1, 1) + BytesField(3, "DATA_BATCH")));
  const std::string type = BytesField(1, IntField(1, 1) + shape) + BytesField(6, "IMAGE");
  const std::string model_fields = BytesField(2, "the producer") + BytesField(3, "its version") +
                                   BytesField(4, "org.example") + IntField(5, 1234567) +
                                   BytesField(6, "model doc") + property(14, "classes");
  const std::string graph_fields =
      BytesField(10, "graph doc") + property(16, "graph key") +
      BytesField(kGraphNode, BytesField(1, "x") + BytesField(kNodeOutput, "t") +
                                 BytesField(kNodeOpType, "Dropout") + BytesField(6, "node doc") +
                                 property(9, "node key")) +
      BytesField(5, IntField(2, 1) + BytesField(8, "w") + BytesField(9, std::string(4, '\0')) +
                        BytesField(12, "weight doc")) +
      BytesField(11, BytesField(1, "x") + BytesField(2, type) + BytesField(3, "input doc")) +
      BytesField(13, BytesField(1, "t") + BytesField(3, "value doc"));
  const std::string source =
      SerializeModel(ParseGraph("g () => (float[1] y) { y = Add (t, w) }")).value() + model_fields +
      BytesField(kModelGraph, graph_fields);

  const std::string bytes =
      SerializeModel(ToInferenceForm(ParseModel(source).value()).value()).value();
  EXPECT_THAT(CheckWithOnnx(bytes), IsOk());
  for (const std::string& kept :
       {BytesField(2, "the producer"), BytesField(3, "its version"), BytesField(4, "org.example"),
        IntField(5, 1234567), BytesField(6, "model doc"), property(14, "classes"),
        BytesField(10, "graph doc"), property(16, "graph key"), BytesField(6, "node doc"),
        property(9, "node key"), BytesField(12, "weight doc"), BytesField(3, "input doc"),
        BytesField(3, "value doc"), BytesField(2, type)})
    EXPECT_THAT(bytes, HasSubstr(kept));
  EXPECT_EQ(SerializeModel(ParseModel(bytes).value()).value(), bytes);
}

TEST(ModelMetadata, KeepsTheIrVersionThatListsEveryInitializer) {
  Graph graph = ParseModelText(R"(<ir_version: 3, opset_import: ["" : 8]>
      g (float[1] x, float[1] w = {1.0}) => (float[1] y) { y = Add (x, w) })")
                    .value();
  EXPECT_THAT(SerializeModel(graph).value(), ::testing::StartsWith(IntField(1, 3)));
  graph.optional_inputs.clear();
  EXPECT_THAT(CheckWithOnnx(SerializeModel(graph).value()), IsOk());
}

}  // namespace
}  // namespace temper
