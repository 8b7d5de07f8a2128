// Tests NaN, infinity and long sums on a GPU.
#include <cmath>
#include <limits>

#include "absl/strings/str_replace.h"

#include "repro/oracles/test_data.h"
#include "runtime/op/dispatch.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/differentiate.h"
#include "tests/support/devices.h"

namespace temper {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::StartsWith;

// Gives the element of an input by the input's name and the element's offset.
using Elements = absl::FunctionRef<double(std::string_view, int64_t)>;

TensorMap InputsOf(const Graph& graph, Elements elements) {
  TensorMap inputs;
  for (const Port& port : graph.inputs) {
    const TensorType type = port.declared->Bind(1, 1).value();
    std::vector<double> values(type.elements());
    for (int64_t i = 0; i < type.elements(); ++i) values[i] = elements(port.name, i);
    inputs[port.name] = FromDoubles(type, values).value();
  }
  return inputs;
}

// Returns a value that is positive, exact in every float type, and does not repeat within 61
// elements.
double Varied(int64_t offset) { return static_cast<double>(offset * 23 % 61 + 1) / 32; }

Graph WithGradients(std::string_view text, std::vector<std::string> wrt, bool weighted = false) {
  return Differentiate(ParseGraph(text), {.wrt = std::move(wrt), .weighted = weighted},
                       MakeRuntime()->environment().registry)
      .value();
}

class GpuNumerics : public WithGpuLibraries {
 protected:
  std::vector<Tensor> RunOnGpu(const Graph& graph, Elements elements) {
    log_->launches.clear();
    return Session::Compile(runtime(), graph).value()->Run(InputsOf(graph, elements)).value();
  }

  void ExpectAsReference(const Graph& graph, Elements elements,
                         Closeness closeness = {1e-5, 1e-6}) {
    const std::vector<Tensor> expected =
        Session::Compile(MakeRuntime(), graph, {.kernels = KernelTier::kReference})
            .value()
            ->Run(InputsOf(graph, elements))
            .value();
    const std::vector<Tensor> actual = RunOnGpu(graph, elements);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(FindDifference(expected[i], actual[i], closeness), std::nullopt) << "output " << i;
  }

  // A node that fell back to the reference kernel would only be compared with itself.
  void ExpectOnlyGpuKernels() const {
    EXPECT_THAT(launches(), Each(::testing::ContainsRegex(" (gpu|cudnn|cublas|copy)$")));
  }

  const std::vector<std::string>& launches() const { return log_->launches; }

 private:
  std::shared_ptr<Runtime> runtime() {
    if (runtime_ == nullptr) runtime_ = MakeGpuRuntime({.threads = 1, .observer = log_});
    return runtime_;
  }

  std::shared_ptr<KernelLog> log_ = std::make_shared<KernelLog>();
  std::shared_ptr<Runtime> runtime_;
};
TEMPER_TEST_ON_EACH_GPU(GpuNumerics);

TEST_P(GpuNumerics, ConvolutionWithReluKeepsNan) {
  // The choice of engine depends on the number of filters.
  for (const int filters : {4, 5, 6}) {
    const Graph graph =
        ParseGraph(absl::StrCat("g (float[1,2,5,5] x, float[", filters, ",2,3,3] w, float[",
                                filters, "] b) => (y) { c = Conv (x, w, b) y = Relu (c) }"));
    const Tensor y = RunOnGpu(graph, [](auto name, int64_t) { return name == "x" ? kNan : 1; })[0];
    EXPECT_THAT(launches(), Contains("Conv+1 cudnn"));
    EXPECT_THAT(ToDoubles(y), Each(::testing::IsNan()));
  }
}

TEST_P(GpuNumerics, MaxPoolKeepsMinusInfinity) {
  const Graph graph = WithGradients(
      "g (float[1,1,4,4] x) => (y) { y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x) }",
      {"x"});
  const auto minus_infinity = [](auto, int64_t) { return -kInfinity; };
  EXPECT_THAT(ToDoubles(RunOnGpu(graph, minus_infinity)[0]), Each(-kInfinity));
  ExpectAsReference(graph, minus_infinity);
  EXPECT_THAT(launches(), Contains("temper.MaxPoolBackward gpu"));
}

TEST_P(GpuNumerics, NonFiniteValuesComeOutAsFromTheReference) {
  for (const char* nodes :
       {"y = Relu (x)", "y = Sigmoid (x)", "y = Gelu (x)", "y = Softmax (x)",
        "y = Softmax <axis = 1> (x)", "y = LRN <size = 3> (x)", "y = GlobalAveragePool (x)",
        "y = MaxPool <kernel_shape = [2, 2]> (x)", "y = AveragePool <kernel_shape = [2, 2]> (x)",
        "y = ReduceMax (x)", "y = ReduceLogSumExp (x)", "y = BatchNormalization (x, v, v, v, v)",
        "n = BatchNormalization (x, v, v, v, v) y = Relu (n)",
        "c = Conv (x, w, v) a = Add (c, x) y = Relu (a)", "c = ConvTranspose (x, w) y = Relu (c)",
        "p = MatMul (x, m) y = Relu (p)"}) {
    for (const char* type : {"float", "float16"}) {
      const Graph graph =
          ParseGraph(absl::StrCat("g (", type, "[1,6,3,4] x, ", type, "[6,6,1,1] w, ", type,
                                  "[6] v, ", type, "[4,4] m) => (y) { ", nodes, " }"));
      for (const double special : {kNan, kInfinity, -kInfinity}) {
        // Every element is special, or one in each channel, or the first alone.
        for (const int64_t period : {1, 13, 72}) {
          SCOPED_TRACE(absl::StrCat(nodes, " in ", type, ", ", special, " every ", period));
          ExpectAsReference(graph, [&](auto name, int64_t i) {
            return name == "x" && i % period == 0 ? special : Varied(i);
          });
          ExpectOnlyGpuKernels();
        }
      }
    }
  }
}

TEST_P(GpuNumerics, SoftmaxOfALongRowHandlesMasksAndNan) {
  for (const double special : {-kInfinity, kInfinity, kNan, 80.0}) {
    ExpectAsReference(
        ParseGraph("g (float[2,1000,3] x) => (y) { y = Softmax <axis = 1> (x) }"),
        [&](auto, int64_t i) { return i < 1800 && i % 3 != 0 ? special : 1000 + Varied(i); },
        {1e-6, 1e-30});
    ExpectOnlyGpuKernels();
  }
}

TEST_P(GpuNumerics, LongAveragesAreExact) {
  for (const char* node : {"GlobalAveragePool", "AveragePool <kernel_shape = [300, 300]>",
                           "AveragePool <kernel_shape = [300, 300], pads = [0, 0, 0, 1]>"}) {
    const Graph graph =
        ParseGraph(absl::StrCat("g (float[1,1,300,300] x) => (y) { y = ", node, " (x) }"));
    EXPECT_THAT(ToDoubles(RunOnGpu(graph, [](auto, int64_t) { return 0.1; })[0]), Each(0.1F));
    EXPECT_THAT(launches(), Contains(::testing::EndsWith("AveragePool gpu")));
  }
}

TEST_P(GpuNumerics, PoolGradientsSumManyWindowsAccurately) {
  for (const char* op : {"AveragePool", "MaxPool"}) {
    const Graph graph =
        WithGradients(absl::StrCat("g (float[1,1,2] x) => (float[1,1,4000] y) { y = ", op,
                                   " <kernel_shape = [4000], pads = [3998, 3999]> (x) }"),
                      {"x"}, /*weighted=*/true);
    ExpectAsReference(graph, [](auto name, int64_t i) { return name == "x" ? Varied(i) : 0.1; },
                      {1e-6, 0});
    EXPECT_THAT(launches(), Contains(absl::StrCat("temper.", op, "Backward gpu")));
  }
}

TEST_P(GpuNumerics, LongProductsAreMadeInBlocks) {
  for (const char* text :
       {"g (@[2,1,2,9000] a, @[2,9000,3] b) => (y) { p = MatMul (a, b) y = Relu (p) }",
        "g (@[9000,2] a, @[3,9000] b, @[2,1] c) => (y) { y = Gemm <transA = 1, "
        "transB = 1, alpha = 0.5, beta = 200.0> (a, b, c) }"}) {
    for (const char* type : {"float", "float16"}) {
      ExpectAsReference(ParseGraph(absl::StrReplaceAll(text, {{"@", type}})),
                        [](auto, int64_t i) { return Varied(i); });
      EXPECT_THAT(launches(), Contains(::testing::MatchesRegex("(MatMul|Gemm)(.1)? cublas")));
    }
  }
}

// Each bias cancels all but the last bits of its sum, which a second rounding would lose.
TEST_P(GpuNumerics, HalfPrecisionAddsItsBiasBeforeItRounds) {
  for (const char* text :
       {"g (@[1,64,8,8] x, @[64,64,1,1] w, @[64] b) => (y) { y = Conv (x, w, b) }",
        "g (@[1,64,8,8] x, @[7,64,1,1] w, @[7] b) => (y) { y = Conv (x, w, b) }",
        "g (@[1,1,8,8] x, @[8,1,8,8] w, @[8] b) => (y) { y = Conv (x, w, b) }",
        "g (@[1,64,8,8] x, @[64,32,1,1] w, @[32] b) => (y) { y = ConvTranspose (x, w, b) }",
        "g (@[4,64] x, @[48,64] w, @[4,48] b) => (y) { y = Gemm <transB = 1> (x, w, b) }"}) {
    const Tensor y = RunOnGpu(ParseGraph(absl::StrReplaceAll(text, {{"@", "float16"}})),
                              [](auto name, int64_t) { return name == "b" ? -66 : 1 + 0x1p-6; })[0];
    EXPECT_THAT(ToDoubles(y), Each(0x1p-6)) << text;
    ExpectOnlyGpuKernels();
  }
}

TEST_P(GpuNumerics, GemmWithAnAlphaOfZeroKeepsNan) {
  ExpectAsReference(
      ParseGraph(
          "g (float[2,3] a, float[3,4] b, float[4] c) => (y) { y = Gemm <alpha = 0.0> (a, b, c) }"),
      [](auto name, int64_t i) { return name == "a" && i == 0 ? kNan : Varied(i); });
  ExpectOnlyGpuKernels();
}

TEST_P(GpuNumerics, VeryLongWeightGradientsLeaveCudnn) {
  ExpectAsReference(WithGradients("g (float[2,2,130,130] x, float[2,1,2,2] w) => (y) { y = Conv "
                                  "<group = 2> (x, w) }",
                                  {"w"}),
                    [](auto, int64_t i) { return Varied(i) / 3; }, {1e-6, 0});
  EXPECT_THAT(launches(), Contains("temper.ConvBackward gpu"));
}

TEST_P(GpuNumerics, WeightGradientsOfLargeBatchesAreMadeInBlocks) {
  ExpectAsReference(
      WithGradients("g (float[12,2,41,41] x, float[3,2,2,2] w) => (y) { y = Conv (x, w) }", {"w"}),
      [](auto, int64_t i) { return 1 + Varied(i) / 3; });
  EXPECT_THAT(launches(), Contains("temper.ConvBackward cudnn"));
}

TEST_P(GpuNumerics, AVeryWideConvolutionLeavesCudnn) {
  RunOnGpu(ParseGraph("g (float[1,33000,1,1] x, float[1,33000,1,1] w) => (y) { y = Conv (x, w) }"),
           [](auto, int64_t) { return 0.1; });
  EXPECT_THAT(launches(), Contains(StartsWith("Conv ")));
  EXPECT_THAT(launches(), ::testing::Not(Contains("Conv cudnn")));
}

constexpr std::string_view kBatchNorm =
    "g (float[3,2,300] x, float[2] s, float[2] b) => (float[3,2,300] y) { y = BatchNormalization "
    "<training_mode = "
    "1> (x, s, b, b, s) }";

TEST_P(GpuNumerics, BatchNormOfItsMeanGivesTheBias) {
  const Graph graph = ParseGraph(
      "g (float[3,2,5] x, float[2] mean, float[2] b, float[2] variance) => (y) { y = "
      "BatchNormalization (x, b, b, mean, variance) }");
  const Tensor y = RunOnGpu(graph, [](auto name, int64_t) {
    if (name == "variance") return 0.0;
    return name == "b" ? 0.25 : 1234.567;
  })[0];
  EXPECT_THAT(ToDoubles(y), Each(0.25));
  ExpectOnlyGpuKernels();
}

TEST_P(GpuNumerics, AConstantBatchGivesTheScaleNoGradient) {
  const Tensor gradient = RunOnGpu(WithGradients(kBatchNorm, {"s"}), [](auto name, int64_t) {
    return name == "x" ? 1234.567 : 0.25;
  })[1];
  EXPECT_THAT(ToDoubles(gradient), Each(0));
  EXPECT_THAT(launches(), Contains("temper.ChannelMoments gpu"));
}

TEST_P(GpuNumerics, BatchNormGradientOfALargeMeanUsesTheForwardMoments) {
  ExpectAsReference(
      WithGradients(kBatchNorm, {"x", "s", "b"}, /*weighted=*/true),
      [](auto name, int64_t i) { return name == "x" ? 1000 + Varied(i) / 16 : Varied(i * i); });
  EXPECT_THAT(launches(), Contains("temper.BatchNormBackward gpu"));
}

}  // namespace
}  // namespace temper
