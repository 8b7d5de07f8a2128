#include <algorithm>

#include "absl/strings/str_replace.h"

#include "fuzz/generator/graph/case_mutator.h"
#include "kernels/builtin.h"
#include "repro/oracles/test_data.h"
#include "runtime/gpu/element_body.h"
#include "tests/support/devices.h"
#include "tests/support/single_node.h"

namespace temper {
namespace {

TensorMap UniformInputs(const Graph& graph) {
  TensorMap inputs;
  for (const Port& port : graph.inputs)
    inputs[port.name] =
        MakeFilled(port.declared->Bind(1, 1).value(), {FillRule::kUniform, port.value}).value();
  return inputs;
}

absl::StatusOr<std::vector<Tensor>> RunGraph(std::shared_ptr<Runtime> runtime,
                                             std::string_view text) {
  const Graph graph = ParseGraph(text);
  return Session::Compile(std::move(runtime), graph).value()->Run(UniformInputs(graph));
}

// Each node gets a runtime of its own, which is slow to start on real hardware. So the operators
// are divided into parts that can run side by side.
constexpr size_t kParts = 8;

class GeneratedGpuNodes : public ::testing::TestWithParam<std::tuple<size_t, Device>> {
 protected:
  void SetUp() override { RequireDevice(std::get<Device>(GetParam())); }
};
INSTANTIATE_TEST_SUITE_P(, GeneratedGpuNodes,
                         ::testing::Combine(::testing::Range(size_t{0}, kParts),
                                            ::testing::Values(Device::kSimGpu, Device::kCuda)),
                         [](const auto& test) {
                           const auto device = static_cast<size_t>(std::get<Device>(test.param));
                           return absl::StrCat("part", std::get<size_t>(test.param), "_",
                                               kDeviceNames[device]);
                         });

TEST_P(GeneratedGpuNodes, PassEveryOracle) {
  const auto [part, device] = GetParam();
  const CaseMutator mutator(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  Random random(1 + part);
  const std::vector<std::string> ops = OperatorNames();
  for (size_t op = part; op < ops.size(); op += kParts) {
    for (int i = 0; i < 30; ++i) {
      const Case c{.runtime = {.device = device, .guard = static_cast<CaseRuntime::Guard>(i % 3)},
                   .graphs = {{"g", DrawSingleNode(ops[op], mutator.catalog(), random)}},
                   .threads = {{RunGraphStep{.graph = "g"}}}};
      ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
    }
  }
}

class GpuKernels : public OnEachGpu {};
TEMPER_TEST_ON_EACH_GPU(GpuKernels);

TEST_P(GpuKernels, LeaveANodeThatTheyLackToTheHost) {
  const auto log = std::make_shared<KernelLog>();
  constexpr std::string_view kGraph =
      "g (float[2,3] x) => (y) { a = Tanh (x) d = Cast <to = 11> (a) f = Cast <to = 1> (d) y = "
      "Relu (f) }";
  const Tensor y = RunGraph(MakeGpuRuntime({.threads = 1, .observer = log}), kGraph).value()[0];
  EXPECT_THAT(log->launches,
              ElementsAre("temper.Upload copy", "Tanh gpu", "temper.Download copy", "Cast highway",
                          "Cast highway", "temper.Upload copy", "Relu gpu"));
  EXPECT_EQ(FindDifference(RunGraph(MakeRuntime(), kGraph).value()[0], y, {1e-5, 1e-6}),
            std::nullopt);
}

TEST_P(GpuKernels, CopyATensorLargerThanTheStagingPieces) {
  constexpr std::string_view kGraph = "g (float[1100001] x) => (y) { y = Relu (x) }";
  EXPECT_TRUE(RunGraph(MakeGpuRuntime(), kGraph).value() ==
              RunGraph(MakeRuntime(), kGraph).value());
}

TEST_P(GpuKernels, ReportAShortageAndRecover) {
  const auto runtime = MakeGpuRuntime({.threads = 1, .memory_limit = 64 << 10});
  EXPECT_THAT(
      RunGraph(runtime,
               "g (float[8000] x, float[8000] z, float[8000] w) => (y) { y = Sum (x, z, w) }"),
      StatusIs(absl::StatusCode::kResourceExhausted,
               "the GPU: out of memory: requested 32000 bytes"));
  EXPECT_THAT(RunGraph(runtime, "g (float[4000] x) => (y) { y = Relu (x) }"), IsOk());
}

TEST_P(GpuKernels, DivideALongSumAmongThreads) {
  for (const char* node : {"ReduceSum (x)", "ReduceMax (x, axes)", "GlobalAveragePool (x)"}) {
    const auto runtime = MakeGpuRuntime();
    const std::string graph = absl::StrCat(
        "g (float[50,2,4000,2] x) => (y) <int64[3] axes = {0, 1, 2}> { y = ", node, " }");
    ASSERT_THAT(RunGraph(runtime, graph), IsOk());
    EXPECT_LE(runtime->gpu()->TakeCounts().least_parallel.elements_per_thread(), 32) << node;
  }
}

TEST(GpuDivisor, AgreesWithDivision) {
  Random random(1);
  const auto near_a_power = [&] {
    return std::max<int64_t>((int64_t{1} << random.Index(40)) + random.Between(-2, 2), 1);
  };
  for (int i = 0; i < 100'000; ++i) {
    const int64_t value = i % 2 == 0 ? near_a_power() : random.Between(1, near_a_power());
    const int64_t index =
        i % 3 == 0 ? near_a_power() / value * value + random.OneOf<int64_t>({0, value - 1})
                   : near_a_power() - 1;
    ASSERT_EQ(Divisor(value).Quotient(index), index / value) << index << " / " << value;
  }
}

class VendorKernels : public WithGpuLibraries {};
TEMPER_TEST_ON_EACH_GPU(VendorKernels);

TEST_P(VendorKernels, RunEveryLayerOfASmallNetwork) {
  constexpr std::string_view kGraph = R"(
      g (float[2,4,9,9] x, float[6,2,3,3] w, float[6] b, float[6,3,2,2] u, float[3,5] m) => (y)
        <float[3] one = {1.0, 1.0, 1.0}> {
        c = Conv <group = 2, pads = [0, 1, 2, 1]> (x, w, b)
        r = Relu (c)
        t = ConvTranspose <strides = [2, 2]> (r, u)
        p = MaxPool <kernel_shape = [3, 3], strides = [2, 2]> (t)
        l = LRN <size = 3> (p)
        n = BatchNormalization (l, one, one, one, one)
        a = GlobalAveragePool (n)
        f = Flatten (a)
        e = Gemm (f, m)
        y = Softmax (e)
      })";
  const auto log = std::make_shared<KernelLog>();
  const Tensor y =
      RunGraph(MakeGpuRuntime({.threads = 1, .streams = 2, .observer = log}), kGraph).value()[0];
  std::erase_if(log->launches, [](const std::string& launch) { return launch.ends_with("copy"); });
  EXPECT_THAT(log->launches,
              ElementsAre("Conv+1 cudnn", "ConvTranspose cudnn", "MaxPool gpu", "LRN gpu",
                          "BatchNormalization gpu", "GlobalAveragePool gpu", "Flatten gpu",
                          "Gemm cublas", "Softmax gpu"));
  EXPECT_EQ(FindDifference(RunGraph(MakeRuntime(), kGraph).value()[0], y, {1e-4, 1e-6}),
            std::nullopt);
}

TEST_P(VendorKernels, UseTf32OnlyWhenAsked) {
  for (const std::string_view graph :
       {"g (float[64,64] a, float[64,64] b) => (y) { y = MatMul (a, b) }",
        "g (float[1,16,8,8] x, float[16,16,2,2] w) => (y) { y = Conv (x, w) }"}) {
    const Tensor exact = RunGraph(MakeRuntime(), graph).value()[0];
    EXPECT_EQ(FindDifference(exact, RunGraph(MakeGpuRuntime(), graph).value()[0], {0, 5e-5}),
              std::nullopt);
    const Tensor rounded = RunGraph(MakeGpuRuntime({.threads = 1, .tf32 = true}), graph).value()[0];
    EXPECT_EQ(FindDifference(exact, rounded, {0, 5e-2}), std::nullopt);
    // A real GPU may round to TF32, but need not.
    if (GetParam() == Device::kSimGpu)
      EXPECT_NE(FindDifference(exact, rounded, {0, 5e-5}), std::nullopt);
  }
}

TEST_P(VendorKernels, NeedNoCopyOfABroadcastFactor) {
  EXPECT_THAT(RunGraph(MakeGpuRuntime({.threads = 1, .memory_limit = 256 << 10}),
                       "g (float[64,1,64] a, float[2,1,64,64] b) => (y) { y = MatMul (a, b) }"),
              IsOk());
}

TEST_P(VendorKernels, KeepAHalfPrecisionNetworkChannelsLast) {
  constexpr std::string_view kGraph = R"(
      g (float16[2,8,6,6] x, float16[8,8,1,1] w, float16[8] b) => (y) <float[4] s = {1.0, 1.0, 2.0, 2.0}> {
        c = Conv (x, w, b)
        r = HardSwish (c)
        p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (r)
        u = Resize (p, , s)
        m = Mul (u, c)
        d = Conv (m, w)
        j = Concat <axis = 1> (d, m)
        y = GlobalAveragePool (j)
      })";
  const auto log = std::make_shared<KernelLog>();
  const Tensor y = RunGraph(MakeGpuRuntime({.threads = 1, .observer = log}), kGraph).value()[0];
  EXPECT_THAT(log->launches, ::testing::Contains("temper.Reorder gpu").Times(1));
  EXPECT_EQ(FindDifference(RunGraph(MakeRuntime(), kGraph).value()[0], y, {1e-2, 1e-2}),
            std::nullopt);
}

TEST_P(VendorKernels, FuseATransformersBlocks) {
  constexpr std::string_view kGraph = R"(
      g (@[2,#,3,8] x, @[8] w) => (y) {
        h = Transpose <perm = [0, 2, 1, 3]> (x)
        q = Tanh (h)
        k = Transpose <perm = [0, 2, 3, 1]> (x)
        s = MatMul (q, k)
        p = Softmax (s)
        a = MatMul (p, h)
        y = LayerNormalization (a, w)
      })";
  for (const char* type : {"float", "float16"}) {
    for (const auto& [queries, kernel] : {std::pair("40", "cublas"), std::pair("2", "gpu")}) {
      const std::string graph = absl::StrReplaceAll(kGraph, {{"@", type}, {"#", queries}});
      const auto log = std::make_shared<KernelLog>();
      const Tensor y = RunGraph(MakeGpuRuntime({.threads = 1, .observer = log}), graph).value()[0];
      EXPECT_THAT(log->launches, ::testing::IsSupersetOf({absl::StrCat("temper.Attention ", kernel),
                                                          std::string("LayerNormalization gpu")}));
      EXPECT_EQ(FindDifference(RunGraph(MakeRuntime(), graph).value()[0], y, {1e-2, 1e-2}),
                std::nullopt);
    }
  }
}

TEST_P(VendorKernels, KeepWorkspacesWithinTheLimit) {
  struct LargestScratch final : KernelObserver {
    absl::Status BeforeLaunch(const KernelCall& call) override {
      bytes = std::max(bytes, call.scratch.size());
      on_cudnn = on_cudnn || call.def.name == "cudnn";
      return absl::OkStatus();
    }
    size_t bytes = 0;
    bool on_cudnn = false;
  };
  for (const int filters : {4, 5, 6}) {
    const auto watch = std::make_shared<LargestScratch>();
    EXPECT_THAT(RunGraph(MakeGpuRuntime({.threads = 1, .workspace_limit = 64, .observer = watch}),
                         absl::StrCat("g (float[1,3,8,8] x, float[", filters,
                                      ",3,3,3] w) => (y) { y = Conv (x, w) }")),
                IsOk());
    EXPECT_TRUE(watch->on_cudnn);
    EXPECT_LE(watch->bytes, 64);
  }
}

}  // namespace
}  // namespace temper
