#include "kernels/builtin.h"
#include "kernels/common/simple_kernel.h"
#include "sanitizers/reports/describe.h"
#include "sanitizers/reports/report_parser.h"
#include "sanitizers/reports/source_kind.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(SourceKinds, FollowTheTopLevelFolderInCurrentAndOldLayouts) {
  for (const char* path :
       {"kernels/backends/onednn/execute.cc", "kernels/onednn/execute.cc", "runtime/gpu/gpu.h",
        "/home/me/fuzz/temper/runtime/plan/plan.cc", "cli/run.cc", "my_kernel.cc"})
    EXPECT_EQ(SourceKindOf(path), SourceKind::kProduct) << path;
  for (const char* path :
       {"repro/run/workload/workload.cc", "repro/workload/workload.cc", "fuzz/targets/graph.cc",
        "sanitizers/seams/simgpu/sim_gpu.h", "/runtime/temper/sanitizers/simgpu/sim_gpu.cc"})
    EXPECT_EQ(SourceKindOf(path), SourceKind::kHarness) << path;
  for (const char* path : {"tests/runtime/helper.cc", "/src/temper/tests/support/helpers.cc",
                           "kernels/testing/fill.cc", "server_test.cc"})
    EXPECT_EQ(SourceKindOf(path), SourceKind::kTest) << path;
}

TEST(Signatures, DoNotChangeWhenAFileMovesToAnotherFolder) {
  for (const auto& [kernels, harness] :
       {std::pair("kernels/onednn", "repro"), {"kernels/backends/onednn", "repro/run"}}) {
    const std::string log =
        absl::StrCat("==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x1\n",
                     "    #0 0x1 in dnnl::execute() /build/onednn/src/common/primitive.cpp:1\n",
                     "    #1 0x2 in temper::Execute() ", kernels, "/execute.cc:3:9\n",
                     "    #2 0x3 in temper::Run() ", harness, "/case_runner.cc:4:1\n");
    EXPECT_EQ(FindInLog(log).value_or(Finding()).signature,
              "heap-buffer-overflow: Execute (execute.cc)");
  }
}

TEST(DetailsOfFindings, LeaveOutWhatIsUnknown) {
  const Graph graph = ParseGraph("g (float[2] x) => (y) { y = Relu (x) }");
  const std::array inputs = {Floats({2}, {1, 2})};
  EXPECT_EQ(FindingDetails("a hang", DescribeNode(graph, graph.nodes[0], "", inputs, {}), ""),
            "a hang at node 'y' (Relu), from float[2] to ?");
  EXPECT_EQ(FindingDetails("a leak", "", "3 blocks"), "a leak: 3 blocks");
}

Case CaseWithGraph(std::string_view graph) {
  return ParseCase(absl::StrCat("format = 1\ngraphs.g = '''", ModelSource(graph), "'''")).value();
}

Finding FindingOf(const Case& c, const std::shared_ptr<Registry>& registry) {
  return CaseRunner(registry).Run(c).value().value_or(Finding{"clean"});
}

std::shared_ptr<Registry> WithANegThatWritesNothing() {
  std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddKernel({"Neg", "idle", KernelTier::kTuned, [](const KernelRequest&) -> KernelOr {
                         return SimpleKernel([](const LaunchArgs&) { return absl::OkStatus(); });
                       }});
  return registry;
}

TEST(DetailsOfFindings, OfTheReferenceCheckGiveTheCauseNodeKernelAndShapes) {
  const Finding finding = FindingOf(CaseWithGraph("g (float[2,3] x) => (y) { y = Neg (x) }"),
                                    WithANegThatWritesNothing());
  EXPECT_EQ(finding.signature, "unwritten-output: Neg (idle)");
  EXPECT_THAT(finding.details,
              HasSubstr("an element that was never written at node 'y' (Neg), kernel idle, "
                        "from float[2,3] to float[2,3]: output 'y': element"));
  EXPECT_EQ(finding.NamedNode(), "y");
}

TEST(DetailsOfFindings, InASubgraphNameTheOuterNodeFirst) {
  const Finding finding = FindingOf(CaseWithGraph(R"(g (float[2] x, bool c) => (y) {
        y = If <then_branch = a () => (float[2] t) { t = Neg (x) },
                else_branch = b () => (float[2] t) { t = Neg (x) }> (c) })"),
                                    WithANegThatWritesNothing());
  EXPECT_THAT(finding.details, HasSubstr("never written at node 'y' (If), in its subgraph at "
                                         "node 't' (Neg), kernel idle, from float[2]"));
  EXPECT_EQ(finding.NamedNode(), "y");
}

TEST(DetailsOfFindings, OfTheGradientCheckGiveTheCauseNodeKernelAndShapes) {
  Case c = CaseWithGraph("g (float[2] x) => (y) { y = Neg (x) }");
  c.graphs.at("g").differentiated = true;
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddGradient("Neg", *registry->FindGradient("Identity"));
  EXPECT_THAT(FindingOf(c, registry).details,
              HasSubstr("a wrong gradient at node 'y' (Neg), kernel reference, "
                        "from float[2] to float[2]: along a random direction"));
}

TEST(GradientRefusals, AreExcusedForWhatIsMeantToHaveNoGradient) {
  for (const char* graph :
       {"g (float[2] x) => (y) { y = ReduceProd (x) }",
        "g (float[2,2] x, float[2] s) => (mean) { y, mean = LayerNormalization (x, s) }"}) {
    Case c = CaseWithGraph(graph);
    c.expect = Expectation::kValid;
    c.graphs.at("g").differentiated = true;
    const Verdict verdict = CaseRunner(BuiltinRegistry()).Run(c);
    ASSERT_THAT(verdict, IsOk()) << graph;
    EXPECT_FALSE(verdict->has_value()) << (*verdict)->details;
  }
}

}  // namespace
}  // namespace temper
