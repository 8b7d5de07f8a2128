#include <algorithm>
#include <thread>

#include "kernels/builtin.h"
#include "kernels/testing/error_bound.h"
#include "kernels/testing/node_draft.h"
#include "repro/oracles/test_data.h"
#include "runtime/session/eager.h"
#include "tests/support/helpers.h"
#include "tests/support/peer/cnns.h"
#include "tests/support/peer/onnx_runtime.h"

namespace temper {
namespace {

double Largest(const Tensor& tensor) {
  const std::vector<double> sizes = FiniteMagnitudes(tensor);
  return sizes.empty() ? 0 : std::ranges::max(sizes);
}

void ExpectToMatchOnnxRuntime(const Graph& graph) {
  const TensorMap inputs = RandomInputs(graph);
  const std::vector<Tensor> expected =
      OnnxRuntimeSession::Compile(graph, 2).value()->Run(inputs).value();
  ASSERT_EQ(expected.size(), 1);
  ASSERT_GT(
      std::ranges::max(expected[0].data<float>()) - std::ranges::min(expected[0].data<float>()),
      0.1 * Largest(expected[0]))
      << "a flat output proves little";
  for (const int threads : {1, 2}) {
    const auto log = std::make_shared<KernelLog>();
    const auto session =
        Session::Compile(MakeRuntime({.threads = threads, .observer = log}), graph).value();
    log->launches.clear();
    EXPECT_EQ(FindDifference(expected[0], session->Run(inputs).value()[0],
                             {.relative = 0, .absolute = 2e-5 * Largest(expected[0])}),
              std::nullopt);
    // Ours decline oneDNN's reference code, so this rules that out too.
    for (const std::string& launch : log->launches)
      EXPECT_TRUE(!launch.ends_with("reference") || launch.starts_with("Reshape")) << launch;
  }
}

class LightCnn : public ::testing::TestWithParam<std::string_view> {};

TEST_P(LightCnn, MatchesOnnxRuntimeOnTunedKernels) {
  ExpectToMatchOnnxRuntime(WithoutFinalSoftmax(LoadLightCnn(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(, LightCnn, ::testing::ValuesIn(kLightCnns),
                         [](const auto& test) { return std::string(test.param); });

TEST(MobileNet, MatchesOnnxRuntimeAtBatchForty) { ExpectToMatchOnnxRuntime(MobileNet(40)); }

// Compiles on a thread that then ends, and runs on two others at once, as a graph and eagerly.
void ExpectToMatchOnOtherThreads(std::string_view text, DType dtype = DType::kFloat32) {
  const Graph graph = ParseGraph(text);
  TensorMap inputs;
  for (const Port& port : graph.inputs)
    inputs[port.name] =
        MakeFilled(SmallType(dtype, *port.declared->FixedDims()), {FillRule::kPositive, port.value})
            .value();
  const Tensor expected = OnnxRuntimeSession::Compile(graph, 2).value()->Run(inputs).value()[0];
  const auto runtime = MakeRuntime({.threads = 2});
  const auto eager = Eager::Create(runtime, {.opset = graph.opset}).value();
  std::vector<EagerTensor> operands;
  operands.reserve(graph.inputs.size());
  for (const Port& port : graph.inputs)
    operands.push_back(eager->Upload(inputs[port.name]).value());
  const auto issue = [&] {
    return eager->Apply(graph.nodes[0].op, operands, graph.nodes[0].attributes).value();
  };
  std::shared_ptr<Session> session;
  std::jthread([&] {
    session = Session::Compile(runtime, graph).value();
    issue();
  }).join();
  const auto run = [&] {
    const Closeness closeness = {.relative = 1e-4, .absolute = 1e-5};
    EXPECT_EQ(FindDifference(expected, session->Run(inputs).value()[0], closeness), std::nullopt);
    EXPECT_EQ(FindDifference(expected, issue().Read().value(), closeness), std::nullopt);
  };
  const std::jthread one(run);
  const std::jthread other(run);
}

TEST(LargeKernels, MatchOnnxRuntimeOnThreadsThatDidNotPrepareThem) {
  constexpr std::string_view kWindow =
      R"( <kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER"> (x) })";
  ExpectToMatchOnOtherThreads(absl::StrCat(
      "g (float[32,64,112,112] x) => (float[32,64,56,56] y) { y = AveragePool", kWindow));
  ExpectToMatchOnOtherThreads(
      absl::StrCat("g (float16[32,64,112,112] x) => (float16[32,64,56,56] y) { y = MaxPool",
                   kWindow),
      DType::kFloat16);
  ExpectToMatchOnOtherThreads(
      "g (float[1,3,4,27,27] x, float[3] s, float[3] b, float[3] m, float[3] v) => "
      "(float[1,3,4,27,27] y) { y = BatchNormalization (x, s, b, m, v) }");
  ExpectToMatchOnOtherThreads(
      "g (float[2,64,56,56] x, float[64,64,3,3] w) => (float[2,64,54,54] y) { y = Conv (x, w) }");
}

}  // namespace
}  // namespace temper
