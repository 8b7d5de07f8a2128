// A test that needs what this host lacks is skipped, and never passes.
#include "fuzz/campaign/campaign_folder.h"
#include "kernels/backends/onednn/version.h"
#include "repro/launch/builds.h"
#include "repro/launch/case_needs.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

class SkippedCases : public Cli {
 protected:
  std::string FoundOn(std::string_view isa, std::string_view rest = "") const {
    return WriteCaseFile(absl::StrCat(
        "found = { signature = 'leak', sanitizer = 'release', isa = '", isa, "' }\n", rest));
  }

  static ProcessResult Replay(std::vector<std::string> arguments,
                              std::map<std::string, std::string> environment = {}) {
    arguments.insert(arguments.begin(), ProgramFolder() / "temper_replay");
    return RunProcess({std::move(arguments), std::move(environment)}, absl::Minutes(5)).value();
  }

  static constexpr std::string_view kAbsentIsa = "AVX4096";
};

TEST_F(SkippedCases, PromoteKeepsTheHostsBestInstructionSet) {
  const std::string path =
      TemperJson({"promote", FoundOn(OneDnnIsa()), "--into", folder_ / "cases"}, 0)["case"];
  EXPECT_EQ(LoadCase(path).value().found->isa, OneDnnIsa());
  EXPECT_EQ(Replay({path}).status, 0);
}

TEST_F(SkippedCases, ACaseRunsOnItsInstructionSetOrIsSkipped) {
  EXPECT_THAT(Replay({FoundOn("SSE41")}).errors, HasSubstr("instruction set: SSE41"));
  const ProcessResult result = Replay({FoundOn(kAbsentIsa)});
  EXPECT_EQ(result.status, kExitSkipped);
  EXPECT_THAT(result.errors, HasSubstr("skipped: it needs the instruction set AVX4096"));
  EXPECT_EQ(Replay({FoundOn("AVX2")}, {{kIsaVariable, "SSE41"}}).status, kExitSkipped);
  EXPECT_EQ(Replay({FoundOn(kAbsentIsa, kFailingSteps)}).status, 1);
}

TEST_F(SkippedCases, AListOfKnownBugsKeepsTheSkip) {
  const std::string known = folder_.Write(
      "known.toml",
      "[[bugs]]\nsignature = 'leak'\nticket = 'T-1'\nexpires = 2999-01-01\ncase = 'case'");
  EXPECT_EQ(Replay({"--known-bugs", known, FoundOn(kAbsentIsa)}).status, kExitSkipped);
}

TEST_F(SkippedCases, ACaseForARealGpuIsSkippedWithoutOne) {
  const ProcessResult result =
      Replay({WriteCaseFile("runtime.device = 'cuda'")}, {{"CUDA_VISIBLE_DEVICES", ""}});
  EXPECT_EQ(result.status, kExitSkipped);
  EXPECT_THAT(result.errors, HasSubstr("it needs a real GPU"));
}

TEST_F(SkippedCases, AreCountedByReplayAndCompare) {
  const std::string runs = folder_.Write("runs.toml", ReadFile(FoundOn("SSE41")).value());
  const std::string skipped = FoundOn(kAbsentIsa);
  const ProcessResult result = Temper({"replay", runs, skipped});
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.output, HasSubstr("1 passed, 0 failed, 1 skipped"));
  EXPECT_EQ(Temper({"replay", skipped, "--debugger"}).status, 3);
  const std::string own = OwnBuilds() / "release";
  const Json compared = TemperJson({"compare", own, own, runs, skipped}, 0);
  EXPECT_EQ(compared["cases"], 1);
  EXPECT_THAT(compared.dump(), HasSubstr("it needs the instruction set AVX4096"));
}

TEST_F(SkippedCases, AnExportedTestSkipsToo) {
  TemperJson({"export", FoundOn(kAbsentIsa), "--output", folder_ / "a_test.cc"}, 0);
  EXPECT_THAT(ReadFile(folder_ / "a_test.cc").value(),
              ::testing::AllOf(HasSubstr("AVX4096"), HasSubstr("skipped) GTEST_SKIP()")));
}

TEST_F(SkippedCases, PromoteKeepsTheInstructionSetOfAByteLevelInput) {
  const CampaignFolder campaign = CampaignFolder::OpenOrCreate(folder_ / "campaign").value();
  FindingFiles dossier = FindingFiles::OfBytes({.target = "model",
                                                .sanitizer = "asan",
                                                .isa = "SSE41",
                                                .signature = "leak",
                                                .input = "bytes"});
  dossier.record.runs = dossier.record.failures = 1;
  const std::string id = campaign.Store(std::move(dossier)).value().id;
  TemperJson({"promote", id, "--dir", folder_ / "campaign", "--into", folder_ / "cases"}, 0);
  EXPECT_THAT(ReadFile(folder_ / "cases/leak.model.bin"), IsOkAndHolds("bytes"));
  EXPECT_THAT(ReadFile(folder_ / "cases/leak.isa"), IsOkAndHolds("SSE41\n"));
}

TEST_F(SkippedCases, AByteLevelInputIsSkippedOffItsInstructionSet) {
  const std::string input = folder_.Write("cases/a.model.bin", ReadFile(model_).value());
  folder_.Write("cases/a.isa", absl::StrCat(kAbsentIsa, "\n"));
  const ProcessResult result =
      RunProcess({{OwnBuilds() / "asan/bin/temper_replay", input}}, absl::Minutes(5)).value();
  EXPECT_EQ(result.status, kExitSkipped) << result.errors;
}

TEST_F(SkippedCases, TheCaseFoundOnAvx512NamesIt) {
  EXPECT_EQ(LoadCase(OwnRepro() / "cases/transposed_conv_stays_within_its_addend.toml")
                .value()
                .found->isa,
            "AVX512_CORE_BF16");
}

TEST_F(SkippedCases, AFindingOnTheSimulatedGpuNeedsTheBackEndOfItsBuild) {
  const CaseHost without = {.instruction_sets = {OneDnnIsa()}, .has_cuda_back_end = false};
  Case c = LoadCase(WriteCaseFile("")).value();
  c.found = FoundIn({"release"}, c, "leak");
  EXPECT_THAT(CaseNeeds(c).CheckMet(without), IsOk());
  c.runtime.device = Device::kSimGpu;
  c.found = FoundIn({"release"}, c, "leak");
  EXPECT_EQ(temper::IsSkipped(CaseNeeds(c).CheckMet(without)), HasCudaBackEnd());
  EXPECT_EQ(TemperJson({"replay", folder_.Write("gpu.toml", WriteCase(c))}, 0)["passed"], 1);
}

TEST_F(SkippedCases, PromoteKeepsTheNeedForTheCudaBackEnd) {
  const std::string file = WriteCaseFile(
      "runtime.device = 'simgpu'\nfound = { signature = 'leak', sanitizer = 'release', libraries = "
      "'" +
      LibraryVersions() + ", cuDNN' }");
  const std::string path = TemperJson({"promote", file, "--into", folder_ / "cases"}, 0)["case"];
  EXPECT_EQ(LoadCase(path).value().found->libraries, "cuDNN");
}

}  // namespace
}  // namespace temper
