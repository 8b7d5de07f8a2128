#include "fuzz/generator/graph/growth.h"
#include "fuzz/generator/graph/settings.h"
#include "fuzz/generator/training/training_mutator.h"
#include "kernels/builtin.h"
#include "repro/oracles/test_data.h"
#include "repro/run/case_data.h"
#include "runtime/autodiff/gradient.h"
#include "runtime/graph/builder.h"
#include "runtime/op/backward.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/differentiate.h"
#include "runtime/train/tape.h"
#include "tests/support/devices.h"
#include "tests/support/helpers.h"
#include "tests/support/single_node.h"

namespace temper {
namespace {

std::vector<std::string> DifferentiableOperators() {
  const TrainingMutator mutator(BuiltinRegistry());
  std::vector<std::string> names;
  for (const Generator& generator : mutator.catalog().generators) {
    if (generator.frequency > 0) names.emplace_back(generator.op);
  }
  return names;
}

Case DrawGradientCase(const std::string& op, const OperatorCatalog& catalog, Random& random,
                      const CaseRuntime& runtime = {}) {
  for (;;) {
    GraphEditor editor({{.name = "g", .opset = DrawOpset(random, op, kMinGradientOpset)}}, catalog,
                       random);
    if (editor.Append(op, DrawSubject(editor, *FindGenerator(catalog.generators, op))) != kNoValue)
      return TrainingMutator::GradientCase(std::move(editor), runtime);
  }
}

class GradientOf : public ::testing::TestWithParam<std::string> {
 protected:
  const TrainingMutator mutator_{BuiltinRegistry()};
  Random random_{1};
};

TEST_P(GradientOf, MatchesDifferencesAndTheReference) {
  CaseRunner runner(BuiltinRegistry());
  for (int i = 0; i < 15; ++i) {
    const CaseRuntime runtime = {.threads = 1 + i % 2,
                                 .device = i % 3 == 2 ? Device::kSimGpu : Device::kCpu};
    ASSERT_NO_FATAL_FAILURE(
        ExpectSilence(runner, DrawGradientCase(GetParam(), mutator_.catalog(), random_, runtime)));
  }
  // ONNX's body for LinearAttention computes in fp32, which is too coarse for differences.
  if (GetParam() != "LinearAttention") EXPECT_GE(runner.statistics().gradients_confirmed, 5);
}

// The gradient must accept every shape that the forward operator accepts.
TEST_P(GradientOf, TakesAZeroInAnyDimension) {
  const auto runtime = MakeRuntime();
  for (int i = 0; i < 10; ++i) {
    Case c = DrawGradientCase(GetParam(), mutator_.catalog(), random_);
    CaseGraph& source = c.graphs.begin()->second;
    const TensorMap inputs = WithADimensionEmptied(source, random_);
    source.data.clear();
    const auto run = [&](const Graph& graph) -> absl::StatusOr<std::vector<Tensor>> {
      ABSL_ASSIGN_OR_RETURN(const auto session, Session::Compile(runtime, graph));
      return session->Run(inputs);
    };
    if (!run(source.graph).ok()) continue;
    const auto outputs =
        run(CaseData(c, {}).ForSession(source, runtime->environment().registry).value());
    if (absl::IsUnimplemented(outputs.status())) continue;
    ASSERT_THAT(outputs, IsOk()) << WriteCase(c);
    for (size_t next = source.graph.outputs.size(); const Port& port : source.GradientPorts())
      EXPECT_EQ((*outputs)[next++].type(),
                inputs.find(source.graph.NameOf(port.value))->second.type());
  }
}

INSTANTIATE_TEST_SUITE_P(, GradientOf, ::testing::ValuesIn(DifferentiableOperators()),
                         [](const auto& test) { return test.param; });

TEST(GradientCase, TakesTheInputGradientOfALoneNodeToTheTunedKernel) {
  const TrainingMutator mutator(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  Random random(1);
  constexpr int kCases = 20;
  for (int i = 0; i < kCases; ++i) {
    GraphEditor editor({{.name = "g", .opset = 21}}, mutator.catalog(), random);
    const ValueId x = editor.AddInput(SmallType(DType::kFloat32, {1, 2, 4, 4}), false);
    const ValueId w = editor.AddInput(SmallType(DType::kFloat32, {3, 2, 2, 2}), true);
    ASSERT_NE(editor.Append({.op = "Conv", .inputs = {x, w}}), kNoValue);
    ASSERT_NO_FATAL_FAILURE(
        ExpectSilence(runner, TrainingMutator::GradientCase(std::move(editor), {})));
  }
  LaunchCounts launches = runner.statistics().launches;
  EXPECT_GT((launches[{"ConvTranspose", "onednn", DType::kFloat32}]), kCases / 2);
}

TEST(GradientCheck, NamesTheOperatorWhoseRuleIsWrong) {
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddGradient("Tanh",
                        {[](Backward& g) { g.Set(0, g.dy() * (1 - g.y() * g.y()) * 1.001); }});
  const Case c{.graphs = {{"g",
                           {.graph = ParseGraph(
                                "g (float[9] x) => (y) { a = Exp (x) b = Tanh (a) y = Relu (b) }"),
                            .differentiated = true}}},
               .threads = {{RunGraphStep{.graph = "g"}}}};
  EXPECT_EQ(CaseRunner(registry).Run(c).value().value().signature, "wrong-gradient: Tanh");
}

TEST(GradientCheck, ReachesAnOperatorWithAnOperandThatMustBeAFloat) {
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddGradient("Resize", {[](Backward& g) { g.Set(0, g.dy() * 1.001); }});
  const Case c{.graphs = {{"g",
                           {.graph = ParseGraph("g (float[3,3] x) => (y) <float[2] s = {1.0, 1.0}> "
                                                "{ y = Resize (x, , s) }"),
                            .differentiated = true}}},
               .threads = {{RunGraphStep{.graph = "g"}}}};
  EXPECT_EQ(CaseRunner(registry).Run(c).value().value().signature, "wrong-gradient: Resize");
}

absl::StatusOr<std::vector<Tensor>> RunGradient(std::string_view text,
                                                const GradientRequest& request,
                                                const TensorMap& inputs, int opset = 21) {
  const auto runtime = MakeRuntime();
  ABSL_ASSIGN_OR_RETURN(Graph graph, Differentiate(ParseGraph(text, opset), request,
                                                   runtime->environment().registry));
  ABSL_ASSIGN_OR_RETURN(const auto session, Session::Compile(runtime, std::move(graph)));
  return session->Run(inputs);
}

TEST(Differentiate, WeightsTheOutputsAndReachesComputedValues) {
  const auto outputs =
      RunGradient("g (float[N] x) => (float[N] y) { a = Mul (x, x) y = Mul (a, x) }",
                  {.wrt = {"x", "a"}, .weighted = true},
                  {{"x", Floats({2}, {2, 3})}, {"y.grad", Floats({2}, {1, 10})}});
  EXPECT_THAT(outputs.value(),
              ElementsAre(Floats({2}, {8, 27}), Floats({2}, {12, 270}), Floats({2}, {2, 30})));
}

TEST(Differentiate, SaysWhatHasNoGradient) {
  const TensorMap x = {{"x", Floats({2}, {1, 2})}};
  EXPECT_THAT(
      RunGradient("g (float[2] x) => (y) { [product] y = ReduceProd (x) }", {.wrt = {"x"}}, x),
      IsUnsupported("node 'product' (training.Gradient): ReduceProd has no gradient"));
  EXPECT_THAT(RunGradient("g (float[2] x) => (y) { y = Relu (x) }", {.wrt = {"x"}}, x, 6),
              IsUnsupported("before opset 7"));
  EXPECT_THAT(RunGradient("g (float[2] x) => (y) { y = Relu (x) }", {.wrt = {"z"}}, x),
              IsInvalid("no value 'z'"));
  EXPECT_THAT(
      RunGradient(
          "g (float[2] x) => (y) <float[2] w = {1.0, 2.0}> { p = ReduceProd (w) y = Mul (x, p) }",
          {.wrt = {"x"}}, x),
      IsOk());
}

TEST(Differentiate, RefusesAGradientNodeThatDoesNotFitItsOperator) {
  const auto compile = [](const std::vector<std::string>& inputs, Dims wrt) {
    GraphBuilder builder(21);
    builder.AddInput("a", {DType::kFloat32, {{{2}}}}).AddInput("b", {DType::kFloat32, {{{3}}}});
    builder.AddNode(std::string(kGradientOp), inputs, {"g"},
                    GradientAttributes({"Relu", {0}, {1}}, 21, std::move(wrt)));
    return Session::Compile(MakeRuntime(), builder.AddOutput("g").Build());
  };
  EXPECT_THAT(compile({"a", "a", "a"}, {0}), IsOk());
  EXPECT_THAT(compile({"a", "a"}, {0}), IsInvalid("expected 3"));
  EXPECT_THAT(compile({"a", "a", "b"}, {0}), IsInvalid("expected that output's type"));
  EXPECT_THAT(compile({"a", "b", "b"}, {0}), IsInvalid("cannot be float[3]"));
  EXPECT_THAT(compile({"a", "a", "a"}, {1}), IsInvalid("wrt is [1]"));
}

class Tapes : public ::testing::Test {
 protected:
  EagerTensor Upload(const Tensor& tensor) const { return eager_->Upload(tensor).value(); }

  const std::shared_ptr<Eager> eager_ =
      Eager::Create(MakeRuntime({.threads = 2}), {.opset = 21}).value();
  Tape tape_{eager_};
};

TEST_F(Tapes, GiveTheGraphsGradients) {
  const TensorMap inputs = {
      {"x", MakeFilled(SmallType(DType::kFloat32, {2, 3, 4, 4}), {}).value()},
      {"w", MakeFilled(SmallType(DType::kFloat32, {2, 3, 2, 2}), {}).value()}};
  const auto expected = RunGradient(
                            "g (float[2,3,4,4] x, float[2,3,2,2] w) => (y) <int64[1] axes = {1}> { "
                            "c = Conv (x, w) t = Tanh (c) m = Mul (t, c) y = ReduceSum (m, axes) }",
                            {.wrt = {"x", "w"}}, inputs)
                            .value();
  const std::array sources = {Upload(inputs.at("x")), Upload(inputs.at("w"))};
  const EagerTensor c = tape_.Apply("Conv", {sources[0], sources[1]}).value();
  const EagerTensor m = tape_.Apply("Mul", {tape_.Apply("Tanh", {c}).value(), c}).value();
  const auto gradients =
      tape_.Gradients(tape_.Apply("ReduceSum", {m, Upload(IndexTensor({1}))}).value(), sources)
          .value();
  for (const size_t i : {0, 1})
    EXPECT_EQ(FindDifference(expected[1 + i], gradients[i].Read().value(), {1e-5, 1e-5}),
              std::nullopt);
}

TEST_F(Tapes, RememberWhatAnUpdateInPlaceReplaced) {
  const EagerTensor x = Upload(Floats({1}, {3}));
  for (int i = 0; i < 2; ++i) ASSERT_THAT(tape_.Issue({"Mul", {x, x}, {}, {x}}), IsOk());
  EXPECT_THAT(tape_.Gradients(x, {&x, 1}, Upload(Floats({1}, {0.5}))).value()[0].Read(),
              IsOkAndHolds(Floats({1}, {54})));
  EXPECT_THAT(tape_.Gradients(Upload(Floats({1}, {1})), {&x, 1}), IsInvalid("on this tape"));
}

class BackwardOnGpu : public WithGpuLibraries {};
TEMPER_TEST_ON_EACH_GPU(BackwardOnGpu);

TEST_P(BackwardOnGpu, PassesEveryOracleOnGeneratedNodes) {
  const TrainingMutator mutator(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  Random random(1);
  for (const char* op : {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "BatchNormalization",
                         "LayerNormalization"}) {
    for (int i = 0; i < 20; ++i) {
      const Case c = DrawGradientCase(op, mutator.catalog(), random, {.device = GetParam()});
      ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
    }
  }
}

TEST_P(BackwardOnGpu, RunsOnTheVendorsKernels) {
  constexpr std::string_view kNetwork =
      R"(g (float[2,8,9,9] x, float[16,8,3,3] w, float[16] s) => (y) {
    c = Conv <pads = [1, 1, 1, 1]> (x, w)
    n = BatchNormalization <training_mode = 1> (c, s, s, s, s)
    m = MaxPool <kernel_shape = [3, 3], strides = [2, 2]> (n)
    y = AveragePool <kernel_shape = [2, 2]> (m)
  })";
  for (const std::string vendor : {"onednn", "cudnn"}) {
    const auto log = std::make_shared<KernelLog>();
    const auto runtime = vendor == "cudnn" ? MakeGpuRuntime({.threads = 1, .observer = log})
                                           : MakeRuntime({.threads = 1, .observer = log});
    const Graph graph =
        Differentiate(ParseGraph(kNetwork), {.wrt = {"x", "w"}}, runtime->environment().registry)
            .value();
    ASSERT_THAT(
        Session::Compile(runtime, graph).value()->Run(CaseData({}, {}).Inputs({}, {graph}).value()),
        IsOk());
    for (const char* op : {"ConvTranspose ", "temper.ConvBackward "})
      EXPECT_THAT(log->launches, ::testing::Contains(op + vendor));
    EXPECT_THAT(log->launches, ::testing::Contains("temper.AveragePoolBackward " +
                                                   (vendor == "cudnn" ? "gpu" : vendor)));
    for (const char* op : {"temper.BatchNormBackward ", "temper.MaxPoolBackward "})
      EXPECT_THAT(log->launches,
                  ::testing::Contains(op + std::string(vendor == "cudnn" ? "gpu" : "highway")));
  }
}

}  // namespace

}  // namespace temper
