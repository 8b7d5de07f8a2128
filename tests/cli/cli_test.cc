#include "repro/launch/builds.h"
#include "repro/worker/probes.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

TEST_F(Cli, EveryCommandHasHelpWithAnExample) {
  for (const std::string command :
       {"run", "check", "bench", "fuzz", "replay", "reproduce", "triage", "minimize", "promote",
        "export", "report", "compare", "doctor", "gate", "bisect"}) {
    const ProcessResult result = Temper({command, "--help"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.output, HasSubstr("temper " + command));
  }
  EXPECT_EQ(Temper({}).status, 2);
  ExpectBadInput({"fuzz", "--time", "soon"}, "--time is 'soon'");
  EXPECT_THAT(TemperJson({"fuzz", "graf"}, 2)["error"].get<std::string>(), HasSubstr("graf"));
}

TEST_F(Cli, SaysWhenThereIsNoGpu) {
  for (const std::vector<std::string>& arguments :
       {std::vector<std::string>{"bench", model_, "--device", "cuda"},
        {"replay", WriteCaseFile("runtime.device = 'cuda'")}}) {
    const ProcessResult result = Temper(arguments, {{"CUDA_VISIBLE_DEVICES", ""}});
    EXPECT_EQ(result.status, 3);
    EXPECT_THAT(result.output + result.errors, HasSubstr("CUDA is not available: "));
  }
}

TEST_F(Cli, ABadCaseExitsWithTwoAndNamesItsLine) {
  ExpectBadInput({"replay", WriteCaseFile("runtime.thread = 2")},
                 "case.toml: line 5: runtime.thread: unknown key");
}

TEST_F(Cli, ReplayCountsFailures) {
  EXPECT_EQ(
      TemperJson({"replay", WriteCaseFile(""), "--sanitizer", "tsan"}, 0)["results"][0]["failures"],
      0);
  const Json failed =
      TemperJson({"replay", WriteCaseFile(kFailingSteps), "--runs", "2"}, 1)["results"][0];
  EXPECT_EQ(failed["failures"], 2);
  EXPECT_EQ(failed["signature"], "mistake-accepted");
}

TEST_F(Cli, ReplayPrintsAFailureBeforeItsTrace) {
  const std::string file = WriteCaseFile(
      absl::StrCat("runtime.engine = 'pooled'\nfound.sanitizer = 'release'\n", kFailingSteps));
  const std::string output = Temper({"replay", file, "--trace"}).output;
  EXPECT_THAT(output, ::testing::StartsWith(file + " (release): failed 1 of 1 runs: mistake-"));
  EXPECT_THAT(output, HasSubstr("lock monitor"));
}

TEST_F(Cli, ReplayGivesOneTraceForAWorkload) {
  const std::string file = WriteCaseFile("runtime.engine = 'pooled'");
  const Json result =
      TemperJson({"replay", file, "--runs", "2", "--schedules", "1", "--trace"}, 0)["results"][0];
  ASSERT_EQ(result["trace_hashes"].size(), 2);
  EXPECT_EQ(result["trace_hashes"][0], result["trace_hashes"][1]);
  EXPECT_THAT(result["trace"].get<std::string>(),
              ::testing::ContainsRegex(
                  "worker 1 +lock monitor [0-9]+ +runtime/base/thread_pool.cc:[0-9]+"));
  EXPECT_EQ(TemperJson({"replay", file, "--free-running"}, 0)["results"][0]["trace_hashes"],
            Json::array());
}

TEST_F(Cli, ReplaySweepsEverySeamThatTheCaseUses) {
  const Json positions = TemperJson(
      {"replay", WriteCaseFile("runtime = { engine = 'pooled', device = 'simgpu' }"), "--sweep"},
      0)["results"][0]["positions"];
  for (const std::string_view seam : Fault::kNames)
    EXPECT_EQ(positions[seam] > 0, seam != "file") << seam;
}

TEST_F(Cli, ReplayDoesNotPassAFindingFromOtherLibraryVersions) {
  EXPECT_EQ(TemperJson({"replay", WriteCaseFile("found.libraries = 'oneDNN 1.0'")},
                       3)["results"][0]["status"],
            "cannot reproduce here");
  EXPECT_EQ(TemperJson({"replay", WriteCaseFile("found.isa = 'SSE41'")}, 0)["results"][0]["status"],
            "passed");
}

TEST_F(Cli, DoctorFindsThatEveryDetectorWorks) {
  const Json checks = TemperJson({"doctor"}, 0)["checks"];
  EXPECT_GT(checks.size(), Probes().size());
}

TEST_F(Cli, DoctorNoticesADetectorThatIsSwitchedOff) {
  const ProcessResult result = Temper({"doctor"}, {{"ASAN_OPTIONS", "detect_leaks=0"}});
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.output, ::testing::ContainsRegex("broken +leak"));
}

TEST_F(Cli, MissingBuildsAreABrokenHarness) {
  MoveAwayFromTheBuilds();
  EXPECT_THAT(TemperJson({"fuzz", "--dir", folder_ / "campaign"}, 3)["error"].get<std::string>(),
              HasSubstr("run `make asan`"));
  EXPECT_EQ(Temper({"doctor"}).status, 3);
}

TEST(FaultInJitCode, NamesTheNodeKernelAndBuffer) {
  const ProcessResult result =
      RunProcess({{OwnBuilds() / "asan/bin/temper_probe", "guard-page", "faulty"}},
                 absl::Minutes(1))
          .value();
  EXPECT_THAT(
      result.errors,
      ::testing::ContainsRegex(
          R"(node 'y' \(Tanh\), kernel probe jit:.* past the end of input 0 \('x', float\[400\]\))"));
}

TEST(SanitizerReportInAKernel, StartsWithTheCauseNodeKernelAndShapes) {
  for (const auto& [probe, cause] : {std::pair("kernel-address", "heap-buffer-overflow"),
                                     std::pair("kernel-undefined", "undefined behavior")}) {
    const std::string errors =
        RunProcess({{OwnBuilds() / "asan/bin/temper_probe", probe, "faulty"}}, absl::Minutes(1))
            .value()
            .errors;
    EXPECT_THAT(errors.substr(0, errors.find("#0 ")),
                ::testing::AllOf(HasSubstr(absl::StrCat(cause, " while running node 'y' (Tanh)")),
                                 HasSubstr("kernel probe"), HasSubstr("float[400]")));
  }
}

TEST_F(Cli, RefusesFlagsThatWouldHaveNoEffect) {
  for (const char* const command : {"run", "bench"}) {
    ExpectBadInput({command, model_, "--gpu", "0"}, "--gpu needs --device cuda");
    ExpectBadInput({command, model_, "--tf32"}, "--tf32 needs a GPU");
    ExpectBadInput({command, model_, "--streams", "2"}, "--streams needs a GPU");
    ExpectBadInput({command, model_, "--memory-limit", "1G", "--memory-fraction", "0.5"},
                   "give only one");
  }
}

TEST_F(Cli, SaysWhenTheSubcommandIsTheMistake) {
  ExpectBadInput({"rn", "x"}, "temper: there is no subcommand 'rn'");
  ExpectBadInput({"replay", model_}, "use `temper reproduce`");
}

}  // namespace
}  // namespace temper
