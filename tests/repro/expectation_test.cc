// The top-level keys `expect` and `large`, and how the reader finds them in older cases.
#include "absl/strings/match.h"

#include "kernels/builtin.h"
#include "repro/launch/builds.h"
#include "repro/run/step_log.h"
#include "runtime/base/file.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

constexpr std::string_view kSoundAdd = "g (float[2] a, float[2] b) => (y) { y = Add (a, b) }";
constexpr std::string_view kBrokenAdd = "g (float[2] a, float[3] b) => (y) { y = Add (a, b) }";

absl::StatusOr<Case> ParseWithGraph(std::string_view keys, std::string_view name = "g",
                                    std::string_view graph = kSoundAdd) {
  return ParseCase(absl::StrCat(keys, "\ngraphs.", name, " = '''", ModelSource(graph), "'''"));
}

// Returns "clean", "bad case", "missed a check" or the finding's signature.
std::string ReplayOutcome(std::string_view keys, std::string_view graph) {
  const Case c = ParseWithGraph(absl::StrCat("format = 2\n", keys), "g", graph).value();
  const StepLog log(c);
  const Verdict verdict = CaseRunner(BuiltinRegistry()).Run(c);
  if (!verdict.ok()) return "bad case";
  if (verdict->has_value()) return (*verdict)->signature;
  return log.MissedChecks().empty() ? "clean" : "missed a check";
}

TEST(Expectation, DecidesWhatARefusalMeans) {
  for (const std::string engine : {"runtime.engine = 'inline'\n", "runtime.engine = 'pooled'\n"}) {
    SCOPED_TRACE(engine);
    EXPECT_EQ(ReplayOutcome(engine, kBrokenAdd), "bad case");
    EXPECT_EQ(ReplayOutcome(engine + "expect = 'either'", kBrokenAdd), "clean");
    EXPECT_EQ(ReplayOutcome(engine + "expect = 'either'", kSoundAdd), "clean");
    EXPECT_EQ(ReplayOutcome(engine + "expect = 'refused'", kBrokenAdd), "clean");
    EXPECT_EQ(ReplayOutcome(engine + "expect = 'refused'", kSoundAdd), "mistake-accepted");
  }
}

TEST(Expectation, IsStatedOnceAndFitsTheSteps) {
  EXPECT_TRUE(ParseWithGraph("format = 2\nvalid = true").value().is_valid());
  EXPECT_THAT(ParseWithGraph("format = 2\nvalid = true\nexpect = 'either'"),
              IsInvalid("only one of 'valid' and 'expect'"));
  EXPECT_THAT(ParseWithGraph("format = 2\nexpect = 'unstated'"),
              IsInvalid("is not one of valid, refused, either"));
  EXPECT_THAT(ParseWithGraph("format = 2\nexpect = 'refused'\n"
                             "threads = [{ steps = [{ do = 'run', graph = 'g' }] }]"),
              IsInvalid("a step must state its 'error'"));
}

TEST(Expectation, AGraphsNameMattersInFormat1Only) {
  EXPECT_EQ(ParseWithGraph("format = 1", "doubtful").value().expect, Expectation::kEither);
  EXPECT_TRUE(ParseWithGraph("format = 1\nvalid = true", "doubtful").value().is_valid());
  EXPECT_TRUE(ParseWithGraph("format = 1", "large_node").value().large);
  for (const char* name : {"doubtful", "large_node"}) {
    const Case c = ParseCase(WriteCase(ParseWithGraph("format = 2", name).value())).value();
    EXPECT_EQ(c.expect, Expectation::kUnstated);
    EXPECT_FALSE(c.large);
  }
}

TEST(Expectation, StoredCasesOfFormat1KeepTheirMeaningWhenRewritten) {
  int either = 0;
  int valid = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(OwnRepro().parent_path() / "tests/fixtures")) {
    const std::string text = entry.is_regular_file() ? ReadFile(entry.path()).value() : "";
    if (!absl::StrContains(text, "format = 1\n")) continue;
    SCOPED_TRACE(entry.path());
    const std::string rewritten = WriteCase(ParseCase(text).value());
    const Case c = ParseCase(rewritten).value();
    EXPECT_EQ(WriteCase(c), rewritten);
    EXPECT_EQ(c.is_valid(), absl::StrContains(text, "valid = true"));
    EXPECT_EQ(c.expect == Expectation::kEither, c.graphs.contains("doubtful"));
    either += c.expect == Expectation::kEither ? 1 : 0;
    valid += c.is_valid() ? 1 : 0;
  }
  EXPECT_GT(either, 10);
  EXPECT_GT(valid, 10);
}

}  // namespace
}  // namespace temper
