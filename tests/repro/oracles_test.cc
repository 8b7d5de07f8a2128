#include <bit>
#include <cmath>

#include "kernels/builtin.h"
#include "kernels/common/simple_kernel.h"
#include "repro/run/case_runner.h"
#include "tests/support/helpers.h"

// `temper doctor` shows that each oracle works at all. These tests show how small an error they
// see.
namespace temper {
namespace {

KernelOr PrepareShipped(const KernelRequest& request) {
  const auto registry = BuiltinRegistry();
  for (const KernelDef& shipped : registry->KernelsFor(request.node.op)) {
    if (shipped.route != Route::kHost) continue;
    if (KernelOr kernel = shipped.prepare(request); kernel.ok()) return kernel;
  }
  return Unsupported("no shipped kernel takes it");
}

// Runs the shipped kernel, then changes the last element of its output.
template <float (*kSpoil)(float)>
KernelOr PrepareSpoiled(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Kernel> kernel, PrepareShipped(request));
  const auto launch = [kernel](const LaunchArgs& args) {
    absl::Status status = kernel->Launch(args);
    float& last = args.outputs[0].mutable_data<float>().back();
    last = kSpoil(last);
    return status;
  };
  return SimpleKernel(launch, kernel->traits);
}

float Nudge(float x) { return x + 1e-4F; }
float Keep(float x) { return x; }
float Zero(float /*x*/) { return 0; }
float Unsign(float x) { return std::abs(x); }
float Unwrite(float /*x*/) { return std::bit_cast<float>(~uint32_t{0}); }

std::string Judge(std::string_view graph, std::string_view rest,
                  const std::shared_ptr<Registry>& registry = BuiltinRegistry()) {
  const Verdict verdict = CaseRunner(registry).Run(
      ParseCase(absl::StrCat("format = 1\ngraphs.g = '''", ModelSource(graph), "'''\n", rest))
          .value());
  if (!verdict.ok()) return absl::StrCat("bad case: ", verdict.status().message());
  return verdict->has_value() ? absl::StrCat((*verdict)->signature, "; ", (*verdict)->details)
                              : "clean";
}

template <float (*kSpoil)(float)>
std::shared_ptr<Registry> Spoiled(std::string_view op) {
  std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddKernel({op, "onednn", KernelTier::kTuned, PrepareSpoiled<kSpoil>});
  return registry;
}

TEST(ReferenceCheck, SeesASmallErrorInsideAFusedNode) {
  constexpr std::string_view kGraph =
      "g (float[1,4,6,5] x, float[8,4,3,3] w) => (y) { c = Conv (x, w) t = Tanh (c) y = Sigmoid "
      "(t) }";
  EXPECT_EQ(Judge(kGraph, "", Spoiled<Keep>("Conv")), "clean");
  EXPECT_THAT(Judge(kGraph, "", Spoiled<Nudge>("Conv")),
              ::testing::ContainsRegex(
                  R"(wrong-value: Conv \(onednn\); .*node 't' \(Tanh\), .*fused into Conv)"));
}

TEST(ReferenceCheck, ExcusesNoLostNan) {
  constexpr std::string_view kRelu = "g (float[2] x) => (y) { y = Relu (x) }";
  EXPECT_EQ(Judge(kRelu, "data.g.x.values = [1, nan]", Spoiled<Keep>("Relu")), "clean");
  EXPECT_THAT(Judge(kRelu, "data.g.x.values = [1, nan]", Spoiled<Zero>("Relu")),
              HasSubstr("wrong-value: Relu"));
  // The other terms may overflow, but the sum is NaN either way.
  EXPECT_THAT(Judge("g (float[3] x) => (y) { y = ReduceSum (x) }",
                    "data.g.x.values = [3e38, 3e38, nan]", Spoiled<Zero>("ReduceSum")),
              HasSubstr("wrong-value: ReduceSum"));
}

TEST(ReferenceCheck, AllowsALongSumNoMoreErrorThanAShortOne) {
  constexpr std::string_view kGraph = "g (float[1,1,20000] x) => (y) { y = GlobalAveragePool (x) }";
  constexpr std::string_view kData = "data.g.x.fill = 'positive'";
  EXPECT_EQ(Judge(kGraph, kData, Spoiled<Keep>("GlobalAveragePool")), "clean");
  EXPECT_THAT(Judge(kGraph, kData, Spoiled<Nudge>("GlobalAveragePool")),
              HasSubstr("wrong-value: GlobalAveragePool"));
}

TEST(ReferenceCheck, AllowsEqualElementsNoErrorInTheirMean) {
  constexpr std::string_view kGraph =
      "g (float[1,4] x) => (y) <float[4] s = {1, 1, 1, 1}> { y = LayerNormalization (x, s) }";
  EXPECT_THAT(Judge(kGraph, "data.g.x.values = [1234.5, 1234.5, 1234.5, 1234.5]",
                    Spoiled<Nudge>("LayerNormalization")),
              HasSubstr("wrong-value: LayerNormalization"));
}

TEST(ReferenceCheck, NoExemptionCoversAnUnwrittenElement) {
  EXPECT_THAT(Judge("g (float[2] x) => (y) { y = Relu (x) }", "data.g.x.values = [1, nan]",
                    Spoiled<Unwrite>("Relu")),
              HasSubstr("unwritten-output"));
}

TEST(ReferenceCheck, DataMovementKeepsTheSignOfZero) {
  EXPECT_THAT(Judge("g (float[2] x) => (y) { y = Transpose (x) }", "data.g.x.values = [1, -0.0]",
                    Spoiled<Unsign>("Transpose")),
              HasSubstr("wrong-value"));
}

TEST(CaseRunner, HoldsACaseToWhatItExpects) {
  constexpr std::string_view kGraph = "g (float[1] x) => (float[1] y) { y = Relu (x) }";
  const auto run = [](std::string_view keys) {
    return absl::StrCat("data.g.x.values = [2]\nthreads = [{ steps = [{ do = 'run', graph = 'g', ",
                        keys, " }] }]");
  };
  EXPECT_EQ(Judge(kGraph, run("expect.y.values = [2]")), "clean");
  EXPECT_THAT(Judge(kGraph, run("expect.y.values = [2.001]")), HasSubstr("unexpected-output"));
  EXPECT_THAT(Judge(kGraph, run("error = 'axis'")), HasSubstr("mistake-accepted"));
  EXPECT_THAT(Judge(kGraph, run("omit = ['x'], error = 'axis'")), HasSubstr("wrong-error"));
}

TEST(CaseRunner, TellsAnInvalidGraphFromAValidOneThatIsRefused) {
  EXPECT_THAT(Judge("g (float[2] x) => (y) { y = Softmax <axis = 3> (x) }", ""),
              HasSubstr("bad case: step 1: node 'y' (Softmax): axis 3"));
  EXPECT_THAT(Judge("g (float[1,2,3] x, float[1,5,1] w) => (y) { y = Conv (x, w) }", ""),
              HasSubstr("bad case: step 1: node 'y' (Conv)"));
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  OpDef picky = *registry->FindOp("Relu");
  picky.inputs[0].dtypes = {DType::kFloat64};
  registry->AddOp(picky);
  EXPECT_THAT(Judge("g (float[2] x) => (y) { y = Relu (x) }", "valid = true", registry),
              HasSubstr("valid-graph-refused: Relu"));
}

}  // namespace
}  // namespace temper
