#include "fuzz/campaign/campaign.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <limits>
#include <mutex>
#include <random>

#include "absl/time/clock.h"

#include "fuzz/campaign/corpus.h"
#include "fuzz/campaign/failure_processor.h"
#include "fuzz/campaign/replay_needs.h"
#include "fuzz/campaign/run_problems.h"
#include "fuzz/campaign/seeds.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/campaign/time_allocator.h"
#include "fuzz/generator/devices.h"
#include "fuzz/targets/support/input_history.h"
#include "fuzz/targets/support/requirements.h"
#include "kernels/testing/custom.h"
#include "repro/oracles/test_data.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

constexpr absl::Duration kSavingInterval = absl::Seconds(5);
constexpr absl::Duration kCollectingInterval = absl::Seconds(15);
constexpr int kSamplesPerRun = 120;
// Replaying earlier findings may take a quarter of the run. The next run starts with the rest.
constexpr int kRecheckingFraction = 4;
constexpr absl::Duration kLeastRechecking = absl::Seconds(10);
// A brief turn ends after this many inputs, which take a byte-level target about half a second.
constexpr int kInputsInBriefTurn = 1000;
// The fast build finds new inputs faster than the sanitizers could replay them, so at most one in
// this many of its inputs joins the corpus.
constexpr int kInputsPerFastEntry = 32;
// The slowest sanitizer replays well over this many inputs a second.
constexpr int kLeastReplaysPerSecond = 5;
constexpr int kAttemptsToReplay = 4;
// With this factor on its shares, the graph target gets about half of an aimed run.
constexpr int kAimedGraphFactor = 2;

// This problem is in the log until the run ends, so that a killed run does not look clean.
constexpr std::string_view kUnfinished = "it was killed, or has not ended yet";
constexpr std::string_view kNoLeakScanSkip =
    "heap leaks: the fuzzer crashed or was stopped before its scan at exit";
constexpr std::string_view kUnreplayedSkip =
    "input: the fast build added it to the corpus, and the run ended before its replay";

bool IsFast(std::string_view build) { return build == kFastBuild; }

// The fast build takes its turn first, so that the sanitizers' turns replay what it adds.
std::vector<std::string> BuildsFor(std::string_view target, std::vector<std::string> builds) {
  if (!RunsCases(target)) builds.resize(1);
  std::ranges::stable_partition(builds, IsFast);
  return builds;
}

std::string FailingInputOf(const Finding& finding, const FuzzerFolder& folder) {
  // The file is empty if the fuzzer was killed while saving it. The history then has the input.
  std::string saved = ReadFile(folder.failing_input()).value_or("");
  // A leak is reported at exit, so no single input is known to cause it.
  if (!saved.empty() || finding.kind() == "memory-leak") return saved;
  const std::vector<std::string> history = InputHistory::Read(folder.root.path());
  return history.empty() ? "" : history.back();
}

// Pruning needs this, because a seed that was not run seems to have no features.
bool RanEverySeed(std::string_view target, const FuzzerProcess& process,
                  const AvoidList& avoid_list, const Counters& counters) {
  const auto unrunnable = counters.find(kUnrunnableCounter);
  const bool could_run_all =
      !RunsCases(target) || (unrunnable != counters.end() && unrunnable->second == 0);
  return process.status() == 0 && process.loaded() && avoid_list.signatures.empty() &&
         could_run_all;
}

// One run. Each of `options.jobs` threads drives one fuzzer process at a time, while the caller's
// thread reports progress and saves the log.
class Campaign {
 public:
  Campaign(const CampaignOptions& options, std::unique_ptr<FindingTracker> tracker)
      : options_(options), tracker_(std::move(tracker)) {}

  // Chooses the fuzzers, seeds the corpora and saves the first log.
  absl::Status Prepare() {
    const CampaignFolder& folder = tracker_->folder();
    RunLog log = tracker_->log();
    std::vector<int> shares;
    // Only the graph target can make a case for any operator, so an aimed run starts with it.
    auto targets = kAllFuzzTargets;
    if (aim_.is_set()) std::reverse(targets.begin(), targets.begin() + kFuzzTargets.size());
    for (const std::string_view target : targets) {
      if (options_.targets.empty() ? IsBindingTarget(target)
                                   : std::ranges::count(options_.targets, target) == 0)
        continue;
      for (const std::string& sanitizer : BuildsFor(target, options_.sanitizers)) {
        ABSL_RETURN_IF_ERROR(InvokeFuzzer({sanitizer}, target, options_.limits).status());
        log.fuzzers.push_back({std::string(target), sanitizer});
        shares.push_back(ShareOf(target, sanitizer) *
                         (aim_.is_set() && target == "graph" ? kAimedGraphFactor : 1));
      }
      ABSL_RETURN_IF_ERROR(folder.SetAsideEmptyEntries(target));
      log.corpus_sizes[std::string(target)] =
          std::ssize(CampaignFolder::List(folder.Corpus(target)));
    }
    log.problems = FindLostCorpora(log, tracker_->earlier_runs());
    if (options_.expects_corpus && IsLostCampaign(log, tracker_->earlier_runs()))
      log.problems.emplace_back(kLostCampaign);
    ABSL_ASSIGN_OR_RETURN(const auto unrecorded, folder.ListInputsWithoutRecord());
    std::ranges::transform(unrecorded, std::back_inserter(log.problems), DescribeMissingRecord);
    for (const std::string& seed : options_.graph_seeds)
      ABSL_RETURN_IF_ERROR(folder.AddToCorpus("graph", seed));
    std::vector<std::string> sanitizers = options_.sanitizers;
    std::erase_if(sanitizers, IsFast);
    for (const auto& [target, size] : log.corpus_sizes) {
      if (options_.expects_corpus && size == 0)
        log.problems.push_back("the corpus of " + target + " is missing");
      ABSL_RETURN_IF_ERROR(AddFormatSeeds(target, folder));
      corpora_.try_emplace(target, folder.Corpus(target), sanitizers);
    }
    if (corpora_.contains("graph") && log.corpus_sizes["graph"] == 0 &&
        !options_.onnx_tests.empty())
      ABSL_RETURN_IF_ERROR(StartAddingTestSeeds());
    log.problems.emplace_back(kUnfinished);
    log.device = options_.uses_cuda ? "cuda" : "simgpu";
    for (const FindingRecord& record : tracker_->earlier_findings())
      log.not_replayed[record.id] = "the time for replaying earlier findings ran out";
    fuzzers_ = log.fuzzers;
    time_allocator_.emplace(shares, options_.time * options_.jobs);
    inbox_ = CampaignFolder::List(folder.Inbox());
    tracker_->EditLog([&](RunLog& own) { own = log; });
    return SaveLog();
  }

  absl::StatusOr<CampaignResult> Run(
      const std::function<bool(const CampaignProgress&)>& on_progress) {
    start_ = absl::Now();
    std::vector<std::future<absl::Status>> jobs(options_.jobs);
    for (auto& job : jobs)
      job = std::async(std::launch::async, [this] { return StopUnlessOk(Work()); });
    absl::Status status;
    bool interrupted = false;
    for (auto& job : jobs) {
      while (job.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
        status.Update(StopUnlessOk(SampleAndSaveWhenDue()));
        if (!on_progress(CurrentProgress())) stopping_ = interrupted = true;
      }
      status.Update(job.get());
    }
    status.Update(AwaitTestSeeds());
    AddSamples();
    tracker_->EditLog([&](RunLog& log) {
      std::erase(log.problems, kUnfinished);
      for (FuzzerRecord& fuzzer : log.fuzzers) {
        if (const int64_t left = CountUnreplayed(fuzzer); left > 0)
          fuzzer.counters[absl::StrCat(kSkippedPrefix, kUnreplayedSkip)] = left;
      }
      const std::vector<std::string> more =
          status.ok() ? FindIdleFuzzers(log, tracker_->earlier_runs(), interrupted)
                      : std::vector{std::string(status.message())};
      std::ranges::copy(more, std::back_inserter(log.problems));
      std::ranges::copy(
          FindUncheckedKernels(log.fuzzers, *RegistryUnderTest(), GeneratorsUnderTest()),
          std::back_inserter(log.problems));
    });
    status.Update(SaveLog());
    ABSL_RETURN_IF_ERROR(status);
    return CampaignResult{absl::Now() - start_, tracker_->log(), tracker_->Findings(),
                          aim_.is_set() ? std::optional(aim_.Result()) : std::nullopt};
  }

 private:
  // Converting ONNX's node tests takes seconds, so the other targets start fuzzing meanwhile.
  absl::Status StartAddingTestSeeds() {
    ABSL_ASSIGN_OR_RETURN(std::vector<std::filesystem::path> tests,
                          FindTestFolders(options_.onnx_tests));
    test_seeds_ = std::async(std::launch::async, [this, folders = std::move(tests)] {
      absl::Status status = AddTestSeeds(folders, tracker_->folder());
      corpora_.at("graph").Refresh();
      return status;
    });
    return absl::OkStatus();
  }

  absl::Status AwaitTestSeeds() const {
    return test_seeds_.valid() ? test_seeds_.get() : absl::OkStatus();
  }

  CampaignProgress CurrentProgress() const {
    return {absl::Now() - start_, executions_, tracker_->Findings()};
  }

  absl::Status StopUnlessOk(absl::Status status) {
    if (!status.ok()) stopping_ = true;
    return status;
  }

  absl::Status SaveLog() {
    tracker_->EditLog([&](RunLog& log) {
      for (const auto& [target, corpus] : corpora_) log.corpus_sizes[target] = corpus.size();
    });
    return tracker_->SaveLog();
  }

  void AddSamples() {
    tracker_->EditLog([](RunLog& log) {
      for (FuzzerRecord& fuzzer : log.fuzzers)
        fuzzer.samples.push_back({SecondsNow(), fuzzer.executions, fuzzer.edges});
    });
  }

  absl::Status SampleAndSaveWhenDue() {
    const absl::Time now = absl::Now();
    if (now > sampled_ + std::max(options_.time / kSamplesPerRun, absl::Seconds(1))) {
      sampled_ = now;
      AddSamples();
    }
    if (now < saved_ + kSavingInterval) return absl::OkStatus();
    saved_ = now;
    return SaveLog();
  }

  // The body of each job. The jobs share the inbox, then the earlier findings, then the turns.
  absl::Status Work() {
    ABSL_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
    FailureProcessor processor(
        *tracker_, std::move(folder), options_.limits, options_.time_to_minimize,
        [this] { return !stopping_; }, options_.uses_cuda);
    for (size_t next = next_in_inbox_++; next < inbox_.size() && !stopping_;
         next = next_in_inbox_++)
      ABSL_RETURN_IF_ERROR(processor.Resume(tracker_->folder().Inbox() / inbox_[next]));
    const absl::Time enough =
        absl::Now() + std::max(options_.time / kRecheckingFraction, kLeastRechecking);
    const std::vector<FindingRecord>& old = tracker_->earlier_findings();
    for (size_t next = next_earlier_finding_++;
         next < old.size() && !stopping_ && absl::Now() < enough; next = next_earlier_finding_++)
      ABSL_RETURN_IF_ERROR(processor.Recheck(old[next]));
    while (!stopping_) {
      std::unique_lock lock(mutex_);
      const std::optional<TimeAllocator::Turn> turn =
          time_allocator_->Next(start_ + options_.time - absl::Now());
      if (!turn) break;
      const uint32_t seed = std::max(next_seed_++, 1U);
      lock.unlock();
      ABSL_ASSIGN_OR_RETURN(const TimeAllocator::Outcome outcome, Fuzz(*turn, seed, processor));
      lock.lock();
      time_allocator_->Finish(*turn, outcome);
    }
    return ReplayTheRest(processor);
  }

  int64_t CountUnreplayed(const FuzzerRecord& fuzzer) const {
    return corpora_.at(fuzzer.target).CountUnreplayed(fuzzer.sanitizer);
  }

  // Replays under each sanitizer what the fast build has added since that sanitizer's last turn.
  absl::Status ReplayTheRest(FailureProcessor& processor) {
    for (size_t index = 0; index < fuzzers_.size(); ++index) {
      for (int attempt = 0; attempt < kAttemptsToReplay && !stopping_; ++attempt) {
        const int64_t count = CountUnreplayed(fuzzers_[index]);
        if (count == 0) break;
        const TimeAllocator::Turn turn{index, 0, absl::Seconds(2 + count / kLeastReplaysPerSecond),
                                       count};
        ABSL_RETURN_IF_ERROR(Fuzz(turn, /*seed=*/1, processor, /*only_replays=*/true).status());
      }
    }
    return absl::OkStatus();
  }

  // Runs one fuzzer process, and processes its failure, if it has one.
  absl::StatusOr<TimeAllocator::Outcome> Fuzz(const TimeAllocator::Turn& turn, uint32_t seed,
                                              FailureProcessor& processor,
                                              bool only_replays = false) {
    const FuzzerRecord& fuzzer = fuzzers_[turn.fuzzer];
    if (fuzzer.target == "graph") ABSL_RETURN_IF_ERROR(AwaitTestSeeds());
    const absl::Time start = absl::Now();
    const Build build{
        fuzzer.sanitizer,
        instruction_sets_[RunsCases(fuzzer.target) ? turn.number % instruction_sets_.size() : 0]};
    Corpus& corpus = corpora_.at(fuzzer.target);
    Random random(seed);
    const AvoidList avoid_list = tracker_->DrawAvoidList(random);
    ABSL_ASSIGN_OR_RETURN(const FuzzerFolder folder, FuzzerFolder::Create());
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> replayed,
                          corpus.CopyUnreplayed(fuzzer.sanitizer, 3 * turn.seeds, folder));
    const bool is_brief = turn.time < TimeAllocator::kBriefTurn;
    const int64_t seeds =
        is_brief && !RunsCases(fuzzer.target) ? kInputsInBriefTurn / 3 : turn.seeds;
    if (!only_replays)
      ABSL_RETURN_IF_ERROR(
          corpus.CopySample(seeds - std::ssize(replayed), random, folder, aim_.LeadingOperators()));
    ABSL_RETURN_IF_ERROR(folder.channel().WriteAvoidList(avoid_list));
    ABSL_ASSIGN_OR_RETURN(Invocation invocation,
                          InvokeFuzzer(build, fuzzer.target, options_.limits));
    const std::filesystem::path program = invocation.arguments[0];
    ABSL_RETURN_IF_ERROR(aim_.Prepare(program, fuzzer.target, folder));
    invocation.environment[kFuzzCudaVariable] = options_.uses_cuda ? "1" : "0";
    if (only_replays || is_brief)
      invocation.arguments.push_back(absl::StrCat("-runs=", only_replays ? 0 : kInputsInBriefTurn));
    ABSL_ASSIGN_OR_RETURN(
        const std::unique_ptr<FuzzerProcess> process,
        FuzzerProcess::Start(invocation, folder, turn.time, options_.limits.time, seed));
    ABSL_ASSIGN_OR_RETURN(TimeAllocator::Outcome outcome,
                          Follow(*process, turn.fuzzer, build, folder));
    if (!process->loaded()) corpus.QueueAgain(fuzzer.sanitizer, replayed);
    Counters counters = folder.channel().ReadCounters();
    outcome.missed_aim = aim_.is_set() && !aim_.Collect(program, fuzzer.target, folder, counters);
    if (aim_.HandleDeathAtBreakpoint(*process, folder))
      return TimeAllocator::Outcome{
          .fuzzing = outcome.fuzzing, .total = outcome.fuzzing, .killed = true};
    ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding, process->Outcome());
    if (may_prune_ && fuzzer.sanitizer == "asan" &&
        RanEverySeed(fuzzer.target, *process, avoid_list, counters))
      corpus.Prune(folder);
    outcome.crashed = finding.has_value();
    outcome.killed = !finding && process->killed();
    if (outcome.crashed) ++counters[kCrashesCounter];
    if (outcome.killed) ++counters[kKillsCounter];
    if (fuzzer.sanitizer == "asan" && RunsCases(fuzzer.target) && process->status() != 0 &&
        !(finding && finding->kind() == "memory-leak"))
      ++counters[absl::StrCat(kSkippedPrefix, kNoLeakScanSkip)];
    tracker_->EditLog(
        [&](RunLog& log) { AddCounters(counters, log.fuzzers[turn.fuzzer].counters); });
    // Linux sends SIGKILL when memory runs out, and the last input may have caused that.
    if (finding || (outcome.killed && process->status() == 128 + SIGKILL)) {
      const Finding cause = finding.value_or(KilledFuzzer());
      const std::string input = FailingInputOf(cause, folder);
      if (finding) corpus.Exclude(input);
      aim_.Exclude(input);
      ABSL_RETURN_IF_ERROR(
          processor.Process({fuzzer.target, build.sanitizer, build.isa, cause.signature,
                             cause.details, input, OwnCustomKernels()},
                            [&] { return InputHistory::Read(folder.root.path()); }));
    }
    outcome.loaded = process->loaded();
    outcome.total = absl::Now() - start;
    return outcome;
  }

  // Records the process's progress and collects its new inputs, until it ends.
  absl::StatusOr<TimeAllocator::Outcome> Follow(FuzzerProcess& process, size_t index,
                                                const Build& build, const FuzzerFolder& folder) {
    TimeAllocator::Outcome outcome;
    absl::Duration collected;
    int64_t collected_inputs = 0;
    for (bool ended = false; !ended;) {
      if (stopping_) process.Stop();
      ended = process.Poll();
      const int64_t executions =
          process.executions() - std::exchange(outcome.executions, process.executions());
      executions_ += executions;
      tracker_->EditLog([&](RunLog& log) {
        FuzzerRecord& fuzzer = log.fuzzers[index];
        const double seconds = absl::ToDoubleSeconds(
            process.elapsed() - std::exchange(outcome.fuzzing, process.elapsed()));
        fuzzer.executions += executions;
        fuzzer.seconds += seconds;
        fuzzer.seconds_by_isa[build.isa] += seconds;
        fuzzer.edges = std::max(fuzzer.edges, process.edges());
      });
      if (!ended && process.elapsed() < collected + kCollectingInterval) continue;
      collected = process.elapsed();
      const int64_t inputs =
          outcome.executions - std::exchange(collected_inputs, outcome.executions);
      const int64_t limit = IsFast(build.sanitizer) && options_.sanitizers.size() > 1
                                ? inputs / kInputsPerFastEntry
                                : std::numeric_limits<int64_t>::max();
      ABSL_ASSIGN_OR_RETURN(const int64_t gained,
                            corpora_.at(fuzzers_[index].target)
                                .CollectNewInputs(folder, build.sanitizer, ended, limit));
      outcome.new_features += gained;
    }
    return outcome;
  }

  const CampaignOptions& options_;
  const std::unique_ptr<FindingTracker> tracker_;
  const std::vector<std::string> instruction_sets_ = InstructionSets();
  // A build without a project's kernels would prune the entries that cover only those kernels.
  const bool may_prune_ = !BelongsToAnotherProject(tracker_->earlier_runs());
  CampaignAim aim_{options_.operators, options_.change};
  std::vector<FuzzerRecord> fuzzers_;  // Only the targets and sanitizers. The log has the counts.
  std::map<std::string, Corpus> corpora_;
  std::shared_future<absl::Status> test_seeds_;  // Its task uses the members above.
  std::vector<std::string> inbox_;
  absl::Time start_;
  absl::Time sampled_;
  absl::Time saved_;
  std::atomic<bool> stopping_ = false;
  std::atomic<size_t> next_in_inbox_ = 0;
  std::atomic<size_t> next_earlier_finding_ = 0;
  std::atomic<int64_t> executions_ = 0;
  std::mutex mutex_;  // Guards the members below.
  std::optional<TimeAllocator> time_allocator_;
  uint32_t next_seed_ = options_.seed != 0 ? options_.seed : std::random_device()() / 2;
};

}  // namespace

absl::StatusOr<CampaignResult> RunCampaign(
    const CampaignOptions& options,
    const std::function<bool(const CampaignProgress&)>& on_progress) {
  ABSL_RETURN_IF_ERROR(CheckFuzzingSetUp(options.uses_cuda));
  ABSL_ASSIGN_OR_RETURN(CampaignFolder folder, CampaignFolder::OpenOrCreate(options.folder));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<FindingTracker> tracker,
                        FindingTracker::Open(std::move(folder)));
  Campaign campaign(options, std::move(tracker));
  ABSL_RETURN_IF_ERROR(campaign.Prepare());
  return campaign.Run(on_progress);
}

}  // namespace temper
