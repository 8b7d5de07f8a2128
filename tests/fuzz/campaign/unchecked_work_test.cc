#include "fuzz/campaign/failure_processor.h"
#include "fuzz/campaign/run_problems.h"
#include "fuzz/campaign/time_allocator.h"
#include "fuzz/report/report.h"
#include "kernels/builtin.h"
#include "kernels/testing/custom_inventory.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

using ::testing::AllOf;
using ::testing::IsEmpty;

KernelOr Decline(const KernelRequest& /*request*/) { return Unsupported("too wide: sorry"); }

KernelOr Accept(const KernelRequest& request) {
  return BuiltinRegistry()->KernelsFor("Relu").back().prepare(request);
}

class ProjectKernels : public ::testing::Test {
 protected:
  // Runs one graph, and returns the problems that a campaign would see in the runner's counters.
  std::vector<std::string> ProblemsAfterARelu() const {
    CaseRunner runner(registry_);
    ExpectSilence(
        runner,
        ParseCase(absl::StrCat("format = 1\ngraphs.g = '''",
                               ModelSource("g (float[2] x) => (y) { y = Relu (x) }"), "'''"))
            .value());
    const FuzzerRecord fuzzer{
        .target = "graph", .edges = 1, .counters = CountersOf(runner.statistics(), *registry_)};
    return FindUncheckedKernels({&fuzzer, 1}, *registry_, generators_);
  }

  void ExpectRefusal(const std::string& text) const {
    EXPECT_THAT(CheckCustomAdditions(*registry_, generators_),
                StatusIs(absl::StatusCode::kUnavailable, text));
  }

  const std::shared_ptr<Registry> registry_ = BuiltinRegistry();
  Generators generators_ = BuiltinGenerators();
};

TEST_F(ProjectKernels, TemperItselfHasNone) {
  EXPECT_THAT(CustomNames(*registry_), IsEmpty());
  EXPECT_THAT(CheckCustomAdditions(*registry_, generators_), IsOk());
}

TEST_F(ProjectKernels, OneThatRunsIsNoProblem) {
  registry_->AddKernel({"Relu", "mine", KernelTier::kTuned, Accept});
  EXPECT_THAT(CustomNames(*registry_), ElementsAre("Relu/mine"));
  EXPECT_THAT(ProblemsAfterARelu(), IsEmpty());
}

TEST_F(ProjectKernels, OneThatAlwaysDeclinesIsNamedWithItsReasons) {
  registry_->AddKernel({"Relu", "mine", KernelTier::kTuned, Decline});
  EXPECT_THAT(ProblemsAfterARelu(),
              ElementsAre(AllOf(HasSubstr("Relu/mine"), HasSubstr("too wide: sorry (1 nodes)"))));
}

TEST_F(ProjectKernels, OneThatALaterKernelHidesIsNamed) {
  registry_->AddKernel({"Relu", "hidden", KernelTier::kTuned, Accept});
  registry_->AddKernel({"Relu", "later", KernelTier::kTuned, Accept});
  EXPECT_THAT(ProblemsAfterARelu(), ElementsAre(HasSubstr("Relu/hidden")));
}

TEST_F(ProjectKernels, AdditionsThatCanNeverBeCheckedAreRefused) {
  OpDef op = *registry_->FindOp("Relu");
  op.name = "my.Op";
  registry_->AddOp(op);
  registry_->AddKernel({"my.Op", "mine", KernelTier::kTuned, Accept});
  ExpectRefusal("my.Op has no reference kernel");
  EXPECT_THAT(ProblemsAfterARelu(), ElementsAre(HasSubstr("my.Op has no generator")));
  registry_->AddKernel({"If", "mine", KernelTier::kTuned, Accept});
  ExpectRefusal("If/mine cannot be checked");
  generators_.push_back({.op = "my.op"});
  ExpectRefusal("did you mean 'my.Op'?");
}

TEST_F(ProjectKernels, AMisspelledOperatorIsRefused) {
  registry_->AddKernel({"Matmul", "mine", KernelTier::kTuned, Accept});
  ExpectRefusal(
      "Matmul/mine cannot be checked: there is no operator 'Matmul'; did you mean 'MatMul'?");
  registry_->AddGradient("cumsum", *registry_->FindGradient("Relu"));
  ExpectRefusal("a gradient rule can never be used: there is no operator 'cumsum'");
}

TEST(TimeAllocator, BeginsWithShortTurnsAndRestartsAKilledFuzzer) {
  TimeAllocator share({1, 1}, absl::Hours(10));
  const TimeAllocator::Turn first = share.Next(absl::Hours(10)).value();
  EXPECT_LE(first.time, absl::Seconds(5));
  share.Finish(share.Next(absl::Hours(10)).value(), {});
  share.Finish(first, {.killed = true});
  EXPECT_EQ(share.Next(absl::ZeroDuration()).value().fuzzer, first.fuzzer);
}

TEST(Junit, GivesNoPassToAFuzzerThatRanOnlyInAnEarlierRun) {
  const ScratchFolder scratch;
  const CampaignFolder folder = CampaignFolder::OpenOrCreate(scratch / "campaign").value();
  ASSERT_THAT(folder.Save({"a", 1, 2, "", {{"graph", "asan", 100}}}), IsOk());
  ASSERT_THAT(folder.Save({"b", 3, 4, "", {{"graph", "asan", 0}}}), IsOk());
  EXPECT_THAT(RenderReport(folder, {}).value().junit,
              AllOf(HasSubstr(R"(name="graph/asan"><error)"), HasSubstr(R"(errors="1")")));
}

TEST(KilledFuzzers, TheLastInputIsFiledOnlyIfItFailsAgain) {
  const ScratchFolder scratch;
  const std::unique_ptr<FindingTracker> tracker =
      FindingTracker::Open(CampaignFolder::OpenOrCreate(scratch / "campaign").value()).value();
  FailureProcessor processor(*tracker, TemporaryFolder::Create().value(), {}, absl::Minutes(1),
                             [] { return true; });
  const Finding killed = KilledFuzzer();
  for (const bool fails : {false, true}) {
    const std::string input = absl::StrCat(
        "format = 1\ngraphs.g = '''", ModelSource("g (float[2] x) => (y) { y = Relu (x) }"),
        "'''\n", fails ? "threads = [{ steps = [{ do = 'run', graph = 'g', error = 'x' }] }]" : "");
    ASSERT_THAT(processor.Process({"graph", "asan", "", killed.signature, killed.details, input}),
                IsOk());
    EXPECT_EQ(tracker->Findings().size(), fails ? 1 : 0);
  }
}

}  // namespace
}  // namespace temper
