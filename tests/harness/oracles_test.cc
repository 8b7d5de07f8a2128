#include <bit>
#include <cmath>

#include "fuzz/campaign/time_plan.h"
#include "kernels/builtin.h"
#include "kernels/common/simple_kernel.h"
#include "repro/case_runner.h"
#include "tests/support/helpers.h"

// `temper doctor` shows that each oracle is alive. These tests show how sharp the oracles are.
namespace temper {
namespace {

// Runs the shipped kernel, then changes the last element of its output.
template <float (*kSpoil)(float)>
KernelOr PrepareSpoiled(const KernelRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<Kernel> kernel,
                        BuiltinRegistry()->KernelsFor(request.node.op).front().prepare(request));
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

TEST(ReferenceCheck, SeesASmallErrorInsideAFusedStep) {
  constexpr std::string_view kGraph =
      "g (float[1,4,6,5] x, float[8,4,3,3] w) => (y) { c = Conv (x, w) t = Tanh (c) y = Sigmoid "
      "(t) }";
  EXPECT_EQ(Judge(kGraph, "", Spoiled<Keep>("Conv")), "clean");
  EXPECT_THAT(Judge(kGraph, "", Spoiled<Nudge>("Conv")),
              HasSubstr("wrong-value: Conv (onednn); step 1: node 't' (Tanh), fused into Conv"));
}

TEST(ReferenceCheck, ExemptsOnlyWhatDependsOnADeparture) {
  constexpr std::string_view kGraph = "g (float[2] x) => (y) { y = Relu (x) }";
  EXPECT_EQ(Judge(kGraph, "data.g.x.values = [1, nan]", Spoiled<Nudge>("Relu")), "clean");
  EXPECT_THAT(Judge(kGraph, "data.g.x.values = [nan, 1]", Spoiled<Nudge>("Relu")),
              HasSubstr("wrong-value: Relu"));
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

TEST(FindInLog, NamesTheKindAndOurTopFrames) {
  constexpr std::string_view kLog = R"(#77 NEW cov: 12
==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x50 at pc 0x55
READ of size 4 at 0x50 thread T0
    #0 0x55 in __asan_memcpy asan_interceptors.cpp:63:3
    #1 0x56 in void std::copy<float, temper::Tensor>(float*) stl_algobase.h:4:1
    #2 0x57 in temper::(anonymous namespace)::Convolve(temper::ConvParams const&) conv_ref.cc:20:5
    #3 0x58 in temper::Launch(temper::Graph const&) dispatch.cc:9:1
    #4 0x59 in temper::Execute() execute.cc:9:1
)";
  EXPECT_EQ(FindInLog(kLog).value().signature, "heap-use-after-free: Convolve < Launch");
  EXPECT_FALSE(FindInLog("#2 INITED cov: 3\nDone 2 runs in 0 second(s)\n").has_value());
}

TEST(PlanTime, FillsEveryJobAndHonoursTheShares) {
  std::vector<std::vector<std::pair<size_t, int64_t>>> plan;
  for (const std::vector<Slice>& job : PlanTime(std::vector{1, 1, 4}, absl::Seconds(60), 2)) {
    plan.emplace_back();
    for (const Slice& slice : job)
      plan.back().emplace_back(slice.target, absl::ToInt64Seconds(slice.end));
  }
  using ::testing::Pair;
  EXPECT_THAT(plan, ElementsAre(ElementsAre(Pair(0, 20), Pair(1, 40), Pair(2, 60)),
                                ElementsAre(Pair(2, 60))));
}

}  // namespace
}  // namespace temper
