#include "fuzz/campaign/corpus.h"
#include "fuzz/campaign/failure_processor.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/campaign/time_allocator.h"
#include "runtime/base/file.h"
#include "sanitizers/reports/report_parser.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(FastBuild, ItsRichestInputsJoinTheCorpusAndAreQueuedForEachSanitizer) {
  const ScratchFolder scratch;
  scratch.Write("corpus/old", "old");
  const std::vector<std::string> sanitizers = {"asan", "tsan"};
  Corpus corpus(scratch / "corpus", sanitizers);
  const FuzzerFolder fast = FuzzerFolder::Create().value();
  for (const auto& [name, features] : {std::pair("poor", "1111"), std::pair("rich", "22223333")}) {
    ASSERT_THAT(WriteFile(fast.new_inputs() / name, name), IsOk());
    ASSERT_THAT(WriteFile(fast.features() / name, features), IsOk());
  }
  EXPECT_THAT(corpus.CollectNewInputs(fast, "fast", /*ended=*/true, /*limit=*/1), IsOkAndHolds(2));
  EXPECT_EQ(corpus.size(), 2);
  for (const std::string& sanitizer : sanitizers) {
    const FuzzerFolder replay = FuzzerFolder::Create().value();
    EXPECT_THAT(corpus.CopyUnreplayed(sanitizer, 5, replay).value(), ElementsAre("rich.fuzzed"));
    EXPECT_THAT(ReadFile(replay.seeds() / "rich.fuzzed"), IsOkAndHolds("rich"));
    EXPECT_EQ(corpus.CountUnreplayed(sanitizer), 0);
  }
}

TEST(FastBuild, ItsFindingIsFiledUnderAsanIfItFailsThere) {
  const ScratchFolder scratch;
  const std::unique_ptr<FindingTracker> tracker =
      FindingTracker::Open(CampaignFolder::OpenOrCreate(scratch / "campaign").value()).value();
  FailureProcessor processor(*tracker, TemporaryFolder::Create().value(), {}, absl::Minutes(1),
                             [] { return true; });
  const std::string input = absl::StrCat(
      "format = 2\ngraphs.g = '''", ModelSource("g (float[2] x) => (y) { y = Relu (x) }"),
      "'''\nthreads = [{ steps = [{ do = 'run', graph = 'g', error = 'x' }] }]");
  ASSERT_THAT(processor.Process({"graph", "fast", "", "mistake-accepted", "", input}), IsOk());
  ASSERT_EQ(tracker->Findings().size(), 1);
  EXPECT_EQ(tracker->Findings()[0].record.sanitizer, "asan");
}

TEST(FastBuild, ReportsAFaultWithItsStackAndItsKernel) {
  Invocation probe = Build{"fast"}.Invoke("temper_probe").value();
  probe.arguments.insert(probe.arguments.end(), {"guard-page", "faulty"});
  const std::string log = RunProcess(probe, absl::Minutes(1)).value().errors;
  EXPECT_EQ(FindInLog(log).value().signature, "memory-fault: Tanh (probe)");
  EXPECT_THAT(log, HasSubstr("#0 0x"));
}

TEST(TimeAllocator, GivesAShortCampaignToTheTargetsThatRunCases) {
  std::vector<std::string_view> targets;
  std::vector<int> shares;
  for (const std::string_view target : kFuzzTargets) {
    for (const std::string_view build : kFuzzingBuilds) {
      if (!RunsCases(target) && build != "asan") continue;
      targets.push_back(target);
      shares.push_back(ShareOf(target, build));
    }
  }
  absl::Duration left = absl::Seconds(90);
  TimeAllocator allocator(shares, left);
  absl::Duration graph, bytes;
  size_t turns = 0;
  while (const std::optional<TimeAllocator::Turn> turn = allocator.Next(left)) {
    allocator.Finish(*turn, {turn->time, turn->time});
    left -= turn->time;
    ++turns;
    if (targets[turn->fuzzer] == "graph") graph += turn->time;
    if (!RunsCases(targets[turn->fuzzer])) bytes += turn->time;
  }
  EXPECT_EQ(turns, shares.size());
  EXPECT_GT(graph, absl::Seconds(25));
  EXPECT_LT(bytes, absl::Seconds(3));
}

}  // namespace
}  // namespace temper
