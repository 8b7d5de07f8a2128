#include "fuzz/targets/support/case_features.h"

#include "sanitizers/seams/situations.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// Whether `text` has a feature that none of `earlier` has.
bool HasNewFeature(std::string_view text, const std::vector<std::string>& earlier) {
  SeenFeatures seen;
  for (const std::string& other : earlier) seen.Add(FeaturesOf(Case(), other));
  return seen.Novelty(FeaturesOf(Case(), text)) > 0;
}

TEST(CaseFeatures, TwoKnownSettingsAreNewWhenTheyFirstMeet) {
  const std::string both = "runtime = { any_key = 1, mode = \"slow\" }\n";
  EXPECT_TRUE(
      HasNewFeature(both, {"runtime = { any_key = 1 }\n", "runtime = { mode = \"slow\" }\n"}));
  EXPECT_FALSE(HasNewFeature(both, {both}));
  EXPECT_TRUE(HasNewFeature("runtime = { any_key = 0, mode = \"slow\" }\n", {both}));
}

TEST(CaseFeatures, SeedsNamesAndLargeNumbersMakeNoDifference) {
  EXPECT_FALSE(
      HasNewFeature(R"(steps = [{ do = "run", session = "s7", seed = 1, bytes = 640 }])",
                    {R"(steps = [{ do = "run", session = "s2", seed = 2, bytes = 99 }])"}));
}

TEST(CaseFeatures, NestingAStepIsNew) {
  EXPECT_TRUE(HasNewFeature(R"(steps = [{ do = "task", steps = [{ do = "trim" }] }])",
                            {R"(steps = [{ do = "task", steps = [] }, { do = "trim" }])"}));
}

TEST(CaseFeatures, AnOperatorIsPairedWithTheOneThatReadsIt) {
  const auto features = [](const char* first, const char* second) {
    return FeaturesOf(
        ParseCase(absl::StrCat("format = 2\ngraphs.g = '''",
                               ModelSource(absl::StrCat("g (float[2] x) => (y) { t = ", first,
                                                        " (x) y = ", second, " (t) }")),
                               "'''\nthreads = [{ steps = [{ do = 'run', graph = 'g' }] }]"))
            .value(),
        "");
  };
  EXPECT_EQ(features("Relu", "Tanh").size(), 1);
  EXPECT_NE(features("Relu", "Tanh"), features("Tanh", "Relu"));
}

TEST(CaseFeatures, ANotedSituationIsTakenOnceAndPairedWithTheKeys) {
  TakeSituations();
  NoteSituation("a test", "twice");
  NoteSituation("a test", "twice");
  const std::vector<uint32_t> situations = TakeSituations();
  EXPECT_EQ(situations.size(), 1);
  EXPECT_TRUE(TakeSituations().empty());
  EXPECT_EQ(FeaturesOf(Case(), "large = true\n", situations).size(), 3);
}

}  // namespace
}  // namespace temper
