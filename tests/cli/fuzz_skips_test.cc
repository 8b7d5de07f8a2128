#include "absl/strings/match.h"

#include "tests/cli/campaign_fixture.h"

namespace temper {
namespace {

using ::testing::Not;

class FuzzSkips : public CampaignCli {
 protected:
  std::string CaseForARealGpu() const {
    return ReadFile(WriteCaseFile("runtime.device = 'cuda'")).value();
  }
};

TEST_F(FuzzSkips, AreCountedByReasonInTheSummaryAndOnThePage) {
  Write("corpus/graph/for-a-gpu", CaseForARealGpu());
  Write("corpus/graph/of-a-project",
        R"(format = 1
valid = true
graphs.g = '''<ir_version: 10, opset_import: ["" : 21, "my" : 1]>
g (float[2] x) => (y) { y = my.Op (x) }''')");
  const Json skipped = Fuzz(0, "graph")["skipped"];
  EXPECT_EQ(Report()["skipped"], skipped);
  for (const char* reason : {"input: it needs a real GPU, and none was asked for",
                             "input: it has an operator of another project"}) {
    EXPECT_GE(skipped[reason], 1) << reason;
    EXPECT_THAT(Read("report.html"), HasSubstr(reason));
  }
}

TEST_F(FuzzSkips, NoFuzzerLooksForNvidiasDriverUnlessAsked) {
  Write("corpus/for-a-gpu", CaseForARealGpu());
  for (const char* program : {"fuzz_graph", "fuzz_threading"}) {
    Invocation fuzzer = Build{"asan"}.Invoke(program).value();
    fuzzer.arguments.insert(fuzzer.arguments.end(), {"-runs=20", "-seed=1", campaign_ / "corpus"});
    fuzzer.environment = {{"LD_DEBUG", "libs"}, {"TEMPER_FUZZ_CUDA", ""}};
    const ProcessResult result = RunProcess(fuzzer, absl::Minutes(5)).value();
    EXPECT_EQ(result.status, 0) << program;
    EXPECT_FALSE(absl::StrContains(result.errors, "libcuda.so")) << program;
  }
}

TEST_F(FuzzSkips, AskingForARealGpuWhereThereIsNoneIsAnError) {
  const ProcessResult campaign = Temper({"fuzz", "graph", "--device", "cuda", "--dir", campaign_},
                                        {{"CUDA_VISIBLE_DEVICES", "-1"}});
  Invocation fuzzer = Build{"asan"}.Invoke("fuzz_graph").value();
  fuzzer.arguments.emplace_back("-runs=1");
  fuzzer.environment = {{"CUDA_VISIBLE_DEVICES", "-1"}, {"TEMPER_FUZZ_CUDA", "1"}};
  for (const ProcessResult& result : {campaign, RunProcess(fuzzer, absl::Minutes(5)).value()}) {
    EXPECT_EQ(result.status, 3);
    EXPECT_THAT(result.errors, HasSubstr("cannot fuzz on a real GPU"));
  }
}

TEST_F(CampaignCli, FuzzBeginsNoCampaignAmongFilesOfAnotherKind) {
  Write("runs/metrics.json", "mine");
  EXPECT_THAT(Fuzz(2)["error"].dump(), HasSubstr("metrics.json"));
  EXPECT_EQ(Read("runs/metrics.json"), "mine");
  EXPECT_THAT(FileSize(campaign_ / "format"), Not(IsOk()));
}

}  // namespace
}  // namespace temper
