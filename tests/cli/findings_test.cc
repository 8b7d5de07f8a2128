#include "repro/case/case.h"
#include "repro/launch/builds.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

using Findings = Cli;

TEST_F(Findings, MinimizeKeepsWhatAStatedOutputNeeds) {
  const std::string file = folder_.Write(
      "wrong.toml",
      absl::StrCat(
          "format = 1\ngraphs.g = '''",
          ModelSource(
              "g (float[1] x, float[1] u) => (y, z) { a = Tanh (u) y = Relu (x) z = Add (a, y) }"),
          "'''\nthreads = [{ steps = [{ do = 'run', graph = 'g' },\n"
          "{ do = 'run', graph = 'g', expect.y = { type = 'float', shape = [1], values = [7] } }] "
          "}]"));
  const Json result = TemperJson({"minimize", file, "--dir", folder_ / "campaign"}, 1);
  EXPECT_EQ(result["case"], folder_ / "wrong.min.toml");
  EXPECT_EQ(std::pair(result["nodes"], result["steps"]), std::pair(Json(1), Json(1)));
  EXPECT_EQ(result["failures"], result["runs"]);
  ExpectBadInput({"minimize", WriteCaseFile("")}, "does not fail under asan");
}

TEST_F(Findings, PromoteNamesTheCaseAndOverwritesNothing) {
  const std::vector<std::string> promote = {
      "promote",
      WriteCaseFile("found = { signature = 'wrong-value: Relu (onednn)', libraries = 'oneDNN 1' }"),
      "--into", folder_ / "cases"};
  const std::string path = TemperJson(promote, 0)["case"];
  EXPECT_EQ(path, folder_ / "cases/wrong_value_relu_onednn.toml");
  EXPECT_THAT(ReadFile(path).value(), ::testing::StartsWith("# A regression test"));
  EXPECT_EQ(TemperJson({"replay", path}, 0)["results"][0]["status"], "passed");
  ExpectBadInput(promote, "exists; choose another --name");
  ExpectBadInput({"promote", path, "--name", "../up"}, "expected letters");
  ExpectBadInput({"promote", "0123"}, "is no case file");
}

TEST_F(Findings, ExportWritesWhatCheckPassesAndDescribesThePrimitive) {
  const std::string file = folder_.Write(
      "conv.toml",
      absl::StrCat("format = 1\ngraphs.g = '''",
                   ModelSource("g (float[1,8,9,9] x, float[4,8,3,3] w) => (y) { y = Conv (x, w) }"),
                   "'''\ndata.g.w.constant = true"));
  const Json result = TemperJson({"export", file, "--output", folder_ / "exported"}, 0);
  EXPECT_THAT(result["onednn"].dump(), ::testing::ContainsRegex("convolution.*ic8oc4_ih9oh7kh3"));
  EXPECT_EQ(TemperJson({"check", folder_ / "exported", "--atol", "1e-5"}, 0)["passed"], 1);
  ExpectBadInput({"export", file, "--output", folder_ / "exported"}, "exists");
}

TEST_F(Findings, ReproduceTriesASoundModelInEveryWay) {
  const Json result =
      TemperJson({"reproduce", model_, "--input", input_, "--dir", folder_ / "campaign"}, 0);
  EXPECT_GT(result["trials"].size(), 12);
  for (const Json& trial : result["trials"]) EXPECT_EQ(trial["outcome"], "clean") << trial;
  ExpectBadInput({"reproduce", model_, "--input", "z=" + folder_ / "x.npy"}, "has no input 'z'");
}

TEST_F(Findings, TriageGroupsReportsAndMatchesKnownBugs) {
  const std::string leak = "12:00:01 TEMPER FINDING: leak\n";
  const std::string known = folder_.Write(
      "known.toml", "[[bugs]]\nsignature = 'leak'\nticket = 'T-1'\nexpires = 2999-01-01");
  const Json groups =
      TemperJson({"triage", folder_.Write("a.log", "building\n" + leak),
                  folder_.Write("b.log", "TEMPER FINDING: hang\n" + leak), "--known-bugs", known},
                 1)["groups"];
  ASSERT_EQ(groups.size(), 2);
  EXPECT_EQ(groups[0]["places"], Json({folder_ / "a.log:2", folder_ / "b.log:2"}));
  EXPECT_EQ(groups[0]["ticket"], "T-1");
  EXPECT_EQ(groups[1]["ticket"], nullptr);
  EXPECT_EQ(Temper({"triage", known}).output, "No reports.\n");
  ExpectBadInput({"triage", folder_ / "absent.log"}, "No such file");
}

TEST_F(Findings, BisectSkipsWhatItCannotJudge) {
  // A folder with no Makefile above it, so that nothing is rebuilt.
  fs::create_directory(folder_ / "build");
  const auto bisect = [&](std::string_view rest) {
    return Temper({"replay", "--bisect", "--builds", folder_ / "build", WriteCaseFile(rest)})
        .status;
  };
  EXPECT_EQ(bisect(""), 125);
  fs::create_directory_symlink(OwnBuilds() / "asan", folder_ / "build/asan");
  EXPECT_EQ(bisect(""), 0);
  EXPECT_EQ(bisect(kFailingSteps), 1);
  EXPECT_EQ(bisect(absl::StrCat(kFailingSteps, "\nfound.signature = 'leak'")), 125);
  EXPECT_EQ(bisect("unknown = 1"), 125);
}

TEST_F(Findings, CompareListsChangesOfValuesAndKernels) {
  const std::string file = folder_.Write(
      "conv.toml",
      absl::StrCat(
          "format = 1\ngraphs.g = '''",
          ModelSource("g (float[1,32,9,9] x, float[32,32,3,3] w) => (y) { y = Conv (x, w) }"),
          "'''"));
  const std::string own = OwnBuilds() / "release";
  EXPECT_EQ(TemperJson({"compare", own, own, file}, 0)["cases"], 1);

  const std::string older =
      folder_.Write("older/bin/temper_replay",
                    absl::StrCat("#!/bin/sh\n", kIsaVariable, "=SSE41 exec \"$REPLAY\" \"$@\"\n"));
  fs::permissions(older, fs::perms::owner_all);
  const Json changes = Json::parse(Temper({"compare", folder_ / "older", own, file, "--json"},
                                          {{"REPLAY", own + "/bin/temper_replay"}})
                                       .output);
  EXPECT_THAT(changes["kernels"].dump(), HasSubstr("sse41"));
  EXPECT_EQ(changes["values"].size(), 1);
  EXPECT_EQ(changes["findings"], Json::array());
}

}  // namespace
}  // namespace temper
