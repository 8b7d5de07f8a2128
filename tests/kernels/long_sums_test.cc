#include <algorithm>
#include <cmath>

#include "kernels/builtin.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/differentiate.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;

// Returns the last output when every element of every input is `value`. Expects no convolution,
// product or pool to run on the reference kernel, which is slow and always adds in double.
std::vector<double> RunOnConstant(const Graph& graph, float value) {
  TensorMap inputs;
  for (const Port& port : graph.inputs) {
    Tensor& input = inputs[port.name] = Tensor::Allocate(port.declared->Bind(1, 1).value()).value();
    std::ranges::fill(input.mutable_data<float>(), value);
  }
  const auto log = std::make_shared<KernelLog>();
  const auto session =
      Session::Compile(MakeRuntime({.threads = 2, .observer = log}), graph).value();
  log->launches.clear();
  const std::vector<double> result = ToDoubles(session->Run(inputs).value().back());
  EXPECT_THAT(log->launches,
              Each(::testing::Not(::testing::ContainsRegex("(Conv|Mat|Gemm|Pool).* reference"))));
  return result;
}

TEST(LongSum, KeepsGrowingAfterSixteenMillionTerms) {
  EXPECT_THAT(RunOnConstant(
                  ParseGraph("g (float[1,1,5000,5000] x) => (y) { y = GlobalAveragePool (x) }"), 1),
              ElementsAre(1));
}

TEST(LongSum, OfTenthsIsAccurateInEveryOperator) {
  const std::vector<std::pair<std::string, double>> expectations = {
      {"(float[1,1,1024,1024] x) => (y) { y = GlobalAveragePool (x) }", 0.1},
      {"(float[1,2,512,512] x, float[3,2,1,1] w) => (y) { t = Conv (x, w) y = GlobalAveragePool "
       "(t) }",
       0.02},
      {"(float[1,2,512,513] x) => (y) { y = AveragePool <kernel_shape = [512, 512]> (x) }", 0.1},
      {"(float[2,300000] x) => (y) { y = ReduceMean (x) }", 0.1},
      {"(float[2,300000] x, float[300000,3] w) => (y) { y = MatMul (x, w) }", 3000},
      {"(float[300000,2] x, float[3,300000] w, float[3] c) => (y) "
       "{ y = Gemm <transA = 1, transB = 1, alpha = 2.0> (x, w, c) }",
       6000.1},
      {"(float[1,30000,3,3] x, float[2,30000,3,3] w, float[2] b) => (y) { y = Conv (x, w, b) }",
       2700.1},
      {"(float[1,200000,1] x, float[200000,2,1] w) => (y) { y = ConvTranspose (x, w) }", 2000},
      {"(float[1,300000] x, float[300000] s) => (y) { y = RMSNormalization <epsilon = 0.0> (x, s) "
       "}",
       0.1},
      {"(float[1,1,2,4] q, float[1,1,4,100000] k, float[1,1,100000,3] v) => (y) "
       "{ s = MatMul (q, k) p = Softmax (s) y = MatMul (p, v) }",
       0.1}};
  for (const auto& [graph, expected] : expectations)
    EXPECT_THAT(RunOnConstant(ParseGraph("g " + graph, 23), 0.1F),
                Each(DoubleNear(expected, 3e-5 * expected)))
        << graph;
}

TEST(LongSum, NormalizesASoftmax) {
  std::vector<double> x(400'000, -1);
  x[0] = 0;
  for (const Dims& dims : {Dims{400'000, 1}, Dims{200'000, 2}}) {
    const auto session =
        Session::Compile(MakeRuntime(),
                         ParseGraph("g (float[N,M] x) => (y) { y = Softmax <axis = 0> (x) }"))
            .value();
    const double first = ToDoubles(session->Run({{"x", Floats(dims, x)}}).value()[0])[0];
    EXPECT_NEAR(first * (1 + static_cast<double>(dims[0] - 1) / std::exp(1.0)), 1, 1e-6);
  }
}

// The seed of the gradient is 1 everywhere, so each weight's gradient is the sum of its inputs.
TEST(LongSum, GivesTheGradientOfAConvolutionsWeights) {
  for (const std::string shape : {"1,1,512,512", "1024,1,16,16", "1,1,1,262144"}) {
    const Graph graph =
        Differentiate(
            ParseGraph("g (float[" + shape + "] x, float[1,1,1,1] w) => (y) { y = Conv (x, w) }"),
            {.wrt = {"w"}}, *BuiltinRegistry())
            .value();
    EXPECT_THAT(RunOnConstant(graph, 0.1F), Each(DoubleNear(26214.4, 1))) << shape;
  }
}

TEST(Normalization, TurnsEqualElementsIntoZeros) {
  for (const std::string body :
       {"y = LayerNormalization (x, s)", "y = MeanVarianceNormalization <axes = [2]> (x)",
        "z = Sub (c, c) y = InstanceNormalization (x, c, z)",
        "z = Sub (c, c) y = GroupNormalization <num_groups = 1> (x, c, z)",
        "z = Sub (c, c) y = BatchNormalization <training_mode = 1> (x, c, z, c, c)",
        "a = Constant <value_ints = [2]> () m = ReduceMean (x, a) y = Sub (x, m)"}) {
    const Graph graph =
        ParseGraph("g (float[2,2,768] x, float[768] s, float[2] c) => (y) { " + body + " }");
    EXPECT_THAT(RunOnConstant(graph, 1234.567F), Each(0)) << body;
  }
}

TEST(Normalization, IsNotFoldedWhereALargeMeanWouldCancel) {
  const Graph graph = ParseGraph(
      "g (float[1,1,4,4] x) => (y) <float[1,1,1,1] w = {1}, float[1] one = {1}, float[1] zero = "
      "{0}, "
      "float[1] mean = {1234.567}> { t = Conv (x, w) y = BatchNormalization (t, one, zero, mean, "
      "zero) }");
  EXPECT_THAT(RunOnConstant(graph, 1234.567F), Each(0));
}

TEST(Normalization, TakesTheMomentsOfHalvesInSinglePrecision) {
  const auto session =
      Session::Compile(
          MakeRuntime(),
          ParseGraph(
              "g (float16[2,2] x) => (y) { y = MeanVarianceNormalization <axes = [1]> (x) }"))
          .value();
  EXPECT_THAT(
      ToDoubles(
          session->Run({{"x", SmallTensor(DType::kFloat16, {2, 2}, {7, 7, 0, 600})}}).value()[0]),
      ElementsAre(0, 0, -1, 1));
}

TEST(Normalization, SeesASmallSpreadAroundALargeMean) {
  std::vector<double> x(768, 30000);
  for (size_t i = 0; i < x.size(); i += 2) x[i] += 0.125;
  for (const std::string body :
       {"s = Constant <value_float = 1.0> () n = Shape <start = 1> (x) e = Expand (s, n) "
        "y = LayerNormalization <epsilon = 0.0> (x, e)",
        "y = MeanVarianceNormalization <axes = [1]> (x)"}) {
    const auto session =
        Session::Compile(MakeRuntime(), ParseGraph("g (float[1,768] x) => (y) { " + body + " }"))
            .value();
    const std::vector<double> y = ToDoubles(session->Run({{"x", Floats({1, 768}, x)}}).value()[0]);
    EXPECT_THAT(std::vector(y.begin(), y.begin() + 2),
                ElementsAre(DoubleNear(1, 1e-6), DoubleNear(-1, 1e-6)))
        << body;
  }
}

}  // namespace
}  // namespace temper
