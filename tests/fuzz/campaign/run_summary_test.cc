#include "fuzz/report/run_summary.h"

#include <algorithm>

#include "fuzz/campaign/targets.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Not;

class RunSummaryText : public ::testing::Test {
 protected:
  // Every fuzzer has run, has skipped checks for 30 reasons, and has launched 30 custom kernels.
  RunSummaryText() {
    Counters counters = {{kGraphsCounter, 10}, {kSchedulesCounter, 20}};
    for (int i = 1; i <= 30; ++i) {
      counters[absl::StrCat(kSkippedPrefix, "reason ", i)] = i;
      counters[absl::StrCat(kCustomPrefix, "Relu/mine", i)] = 1;
      counters[absl::StrCat(kLaunchesPrefix, "Relu/mine", i)] = 1;
    }
    for (const std::string_view target : kFuzzTargets) {
      for (const char* sanitizer : {"asan", "tsan"}) {
        if (!RunsCases(target) && sanitizer != std::string_view("asan")) continue;
        result_.log.fuzzers.push_back({std::string(target), sanitizer, 100, 1, 50, {}, counters});
      }
    }
  }

  void AddStoredFinding(const std::string& signature, const std::string& details,
                        FindingStatus status = FindingStatus::kNew) {
    const Crash crash{{Case(), Finding{signature, details}}, {"asan"}};
    const FindingFiles files =
        FindingFiles::Of({.crash = crash, .runs = 10, .failures = 9}, "graph");
    result_.findings.push_back({folder_.Store(files).value(), status});
  }

  RunSummary Summary() const { return SummarizeRun(folder_, result_, {}); }

  const ScratchFolder scratch_;
  const CampaignFolder folder_ = CampaignFolder::OpenOrCreate(scratch_ / "my campaign").value();
  CampaignResult result_;
};

TEST_F(RunSummaryText, SaysWhatRanWhatWasSkippedAndWhatToDoNext) {
  const std::string text = FormatRunSummary(Summary());
  EXPECT_LE(std::ranges::count(text, '\n'), 25) << text;
  EXPECT_THAT(text, AllOf(HasSubstr("Ran 1900 inputs"), ContainsRegex("readers +700 +350 +- +-\n"),
                          ContainsRegex("graph +100 +50 +100 +50\n"),
                          HasSubstr("30 of your kernels"), HasSubstr("No findings."),
                          ContainsRegex("Skipped 8835 checks for 30 reasons.*\n +570  reason 30\n"),
                          HasSubstr(" report --dir '" + folder_.root().string() + "'"),
                          Not(HasSubstr("make harness"))));
}

TEST_F(RunSummaryText, StaysWithin25LinesWithEveryKindOfNotice) {
  for (const char* name : {"a", "b", "c"}) {
    AddStoredFinding(name, "", FindingStatus::kFixed);
    result_.log.slow_inputs.emplace_back(name);
    scratch_.Write(absl::StrCat("my campaign/damaged/", name), "");
  }
  result_.log.fuzzers[0].counters[kKillsCounter] = 2;
  RunSummary summary = Summary();
  summary.lacks_tsan = true;
  const std::string text = FormatRunSummary(summary);
  EXPECT_LE(std::ranges::count(text, '\n'), 25) << text;
  for (const char* part : {"reason 30", "from outside: 2", "slow/a, and 2 more",
                           "damaged/a, and 2 more", "Fixed: ", "No findings.", "make harness"})
    EXPECT_THAT(text, HasSubstr(part));
}

TEST_F(RunSummaryText, GivesAFindingsCauseThenItsCaseThenTheCommand) {
  AddStoredFinding("wrong-value: Relu (mine)",
                   "node 'y' (Relu), kernel mine, output 'y': 1 instead of 0\n"
                   "AddressSanitizer:DEADLYSIGNAL\n==1==ERROR: AddressSanitizer: ABRT");
  const RunSummary summary = Summary();
  const FindingSummary& finding = summary.findings[0];
  EXPECT_THAT(FormatRunSummary(summary),
              AllOf(HasSubstr(absl::StrCat(
                        ": wrong-value: Relu (mine)\n"
                        "    node 'y' (Relu), kernel mine, output 'y': 1 instead of 0\n  Case:   ",
                        finding.input.string(),
                        " (fails 9 of 10 replays under asan)\n  Replay: ", finding.replay, "\n")),
                    HasSubstr(" promote " + finding.record.id), Not(HasSubstr("No findings"))));
}

TEST_F(RunSummaryText, PutsTheNodeBeforeASanitizersStackTrace) {
  AddStoredFinding("SEGV: Run (relu.cc)",
                   "==1==ERROR: AddressSanitizer: SEGV\n#0\n#1\n#2\n#3\n#4\n"
                   "in node 'y' (Relu), kernel mine, from float[2] to float[2]");
  EXPECT_THAT(
      FormatRunSummary(Summary()),
      HasSubstr("(relu.cc)\n    in node 'y' (Relu), kernel mine, from float[2] to float[2]\n"
                "    ==1==ERROR: AddressSanitizer: SEGV\n    #0\n    #1\n    #2\n  Case:"));
}

TEST_F(RunSummaryText, DoesNotCallARunWithAProblemClean) {
  result_.log.problems = {"the corpus of graph is missing"};
  EXPECT_THAT(FormatRunSummary(Summary()),
              AllOf(HasSubstr("proves nothing: the corpus"), Not(HasSubstr("No findings"))));
}

}  // namespace
}  // namespace temper
