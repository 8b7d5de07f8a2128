#include "repro/case/case.h"
#include "repro/launch/builds.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

class Fuzz : public Cli {
 protected:
  Json Campaign(int status, std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"fuzz", "graph", "--sanitizer", "asan", "--time", "1s", "--seed",
                                 "1", "--dir", campaign_});
    return TemperJson(std::move(flags), status);
  }

  std::string AddFailingEntry() const {
    return folder_.Write("campaign/corpus/graph/failing",
                         ReadFile(WriteCaseFile(kFailingSteps)).value());
  }

  std::string ListAsKnown(std::string_view expires) const {
    return folder_.Write(
        "known.toml",
        absl::StrCat("[[bugs]]\nsignature = 'mistake-accepted'\nticket = 'T-1'\nexpires = ",
                     expires));
  }

  const std::string campaign_ = folder_ / "campaign";
};

TEST_F(Fuzz, RunsEveryTargetInEveryBuild) {
  const Json report =
      TemperJson({"fuzz", "--time", "4s", "--seed", "1", "--dir", campaign_, "--model", model_}, 0);
  ASSERT_EQ(report["targets"].size(), 25);
  for (const Json& target : report["targets"]) EXPECT_GT(target["executions"], 0) << target;
  EXPECT_GT(report["targets"][18]["distinct_schedules"], 0);
  EXPECT_GT(report["targets"][22]["graphs_compared"], 0);
  EXPECT_EQ(report["findings"], Json::array());
}

TEST_F(Fuzz, TakesThePiecesOfAModelAroundAnUnsupportedOperator) {
  const std::string partial =
      folder_.Write("partial.onnxtxt",
                    ModelSource("g (float[n,4] z) => (y) { a = NoSuchOp (z)  y = Softsign (a) }"));
  std::vector<std::string> command = {"fuzz",    "graph", "--time",  "1s",      "--sanitizer",
                                      "asan",    "--dir", campaign_, "--model", partial,
                                      "--model", model_,  "--dim",   "n=3"};
  const Json models = TemperJson(command, 0)["models"];
  EXPECT_EQ(models[0]["shapes"]["z"], Json::array({3, 4}));
  EXPECT_EQ(models[0]["untyped_nodes"], 1);
  for (const Json& model : models) EXPECT_EQ(model["pieces"], 1);
  command.back() = "m=3";
  ExpectBadInput(command, "--dim names 'm'");
  ExpectBadInput({"fuzz", "--dir", campaign_, "--dim", "n=3"}, "need a --model");
}

TEST_F(Fuzz, ACleanRunOfEveryTargetPrintsAShortSummary) {
  const ProcessResult result = Temper({"fuzz", "--time", "4s", "--seed", "1", "--dir", campaign_});
  EXPECT_EQ(result.status, 0) << result.output << result.errors;
  EXPECT_LE(std::ranges::count(result.output, '\n'), 25) << result.output;
  EXPECT_THAT(result.output, HasSubstr("No findings."));
}

TEST_F(Fuzz, PrintsAFindingWithItsCauseAndHowToReplayIt) {
  AddFailingEntry();
  const ProcessResult result =
      Temper({"fuzz", "graph", "--sanitizer", "asan", "--time", "1s", "--dir", campaign_});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output,
              ::testing::ContainsRegex("New finding [0-9a-f]+: mistake-accepted\n    [^\n]+\n"
                                       "  Case: [^\n]+\n  Replay: [^\n]*temper replay "));
}

TEST_F(Fuzz, SeedsAnEmptyGraphCorpusWithOnnxTests) {
  const auto seeds = [&] {
    return std::ranges::count_if(
        fs::directory_iterator(campaign_ + "/corpus/graph"),
        [](const fs::path& file) { return file.extension() != ".fuzzed"; });
  };
  Campaign(2, {"--onnx-tests", folder_ / "absent"});
  Campaign(0, {"--onnx-tests", TEMPER_ONNX_TEST_DATA "/node/test_relu"});
  EXPECT_EQ(seeds(), 1);
}

TEST_F(Fuzz, FollowsAFindingFromNewToFixedAndRegressed) {
  const std::string entry = AddFailingEntry();
  const Json findings = Campaign(1)["findings"];
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0]["status"], "new");
  EXPECT_EQ(findings[0]["failures"], findings[0]["runs"]);
  const std::string stored = findings[0]["case"];
  EXPECT_EQ(LoadCase(stored).value().found.value().libraries, LibraryVersions());
  EXPECT_EQ(TemperJson({"replay", stored}, 1)["results"][0]["signature"], findings[0]["signature"]);
  EXPECT_EQ(Campaign(1)["findings"][0]["status"], "open");

  // A test cannot fix the runtime, so it replaces the stored case by one that passes.
  fs::remove(entry);
  fs::copy_file(WriteCaseFile(""), stored, fs::copy_options::overwrite_existing);
  EXPECT_EQ(Campaign(0)["fixed"][0]["id"], findings[0]["id"]);

  fs::remove_all(campaign_ + "/corpus");
  AddFailingEntry();
  EXPECT_EQ(Campaign(1)["findings"][0]["status"], "regressed");
}

TEST_F(Fuzz, ExcusesAKnownBugUntilItExpires) {
  AddFailingEntry();
  EXPECT_EQ(Campaign(0, {"--known-bugs", ListAsKnown("2999-01-01")})["findings"][0]["ticket"],
            "T-1");
  EXPECT_EQ(Campaign(1, {"--known-bugs", ListAsKnown("2001-01-01")})["findings"][0]["ticket"],
            nullptr);
}

TEST_F(Fuzz, FailsWhenItsCorpusIsLost) {
  EXPECT_THAT(Campaign(3, {"--expect-corpus"})["problems"].dump(), HasSubstr("is missing"));
  fs::remove_all(campaign_ + "/corpus");
  EXPECT_THAT(Campaign(3)["problems"].dump(), HasSubstr("the corpus of graph was lost"));
}

TEST_F(Fuzz, KeepsFailingAfterALostCacheUntilTheLossIsAccepted) {
  Campaign(3, {"--expect-corpus"});
  EXPECT_THAT(Campaign(3, {"--expect-corpus"})["problems"].dump(), HasSubstr("folder was lost"));
  Campaign(0);
  Campaign(0, {"--expect-corpus"});
}

TEST_F(Fuzz, ReportMergesShards) {
  AddFailingEntry();
  Campaign(1);
  const std::string other = folder_ / "other";
  TemperJson({"fuzz", "tensor_file", "--time", "1s", "--dir", other}, 0);
  for (int twice = 0; twice < 2; ++twice) {
    const Json report =
        TemperJson({"report", "--dir", folder_ / "all", "--merge", campaign_, "--merge", other}, 0);
    EXPECT_EQ(std::pair(report["runs"], report["new"]), std::pair(Json(2), Json(1)));
  }
  EXPECT_THAT(ReadFile(folder_ / "all/report.html").value(),
              ::testing::AllOf(HasSubstr("mistake-accepted"), HasSubstr("tensor_file/asan")));
  ExpectBadInput({"report", "--dir", folder_ / "absent"}, "holds no campaign");
  folder_.Write("all/format", "99\n");
  ExpectBadInput({"report", "--dir", folder_ / "all"}, "reads campaigns of format 1, got 99");
}

}  // namespace
}  // namespace temper
