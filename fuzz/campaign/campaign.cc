#include "fuzz/campaign/campaign.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <future>
#include <random>

#include "absl/strings/match.h"
#include "absl/time/clock.h"

#include "fuzz/campaign/corpus.h"
#include "fuzz/campaign/health.h"
#include "fuzz/campaign/investigator.h"
#include "fuzz/campaign/replay_needs.h"
#include "fuzz/campaign/seeds.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/campaign/time_share.h"
#include "fuzz/generator/devices.h"
#include "fuzz/targets/support/input_history.h"
#include "fuzz/targets/support/requirements.h"
#include "kernels/testing/custom.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

constexpr absl::Duration kSavingInterval = absl::Seconds(5);
constexpr absl::Duration kHarvestingInterval = absl::Seconds(15);
constexpr int kSamplesPerRun = 120;
// Old findings may take this part of the time. Those left over come first in the next run.
constexpr int kRecheckingFraction = 4;
constexpr absl::Duration kLeastRechecking = absl::Seconds(10);

// Stands in the log until the run ends, so that a killed one does not look clean.
constexpr std::string_view kUnfinished = "it was killed, or has not ended yet";
constexpr std::string_view kNoLeakScanSkip =
    "heap leaks: the fuzzer crashed or was stopped before its scan at exit";

std::string InputBehind(const Finding& finding, const FuzzerFolder& folder) {
  // The file is empty if the fuzzer was killed as it saved it.
  std::string saved = ReadFile(folder.failing_input()).value_or("");
  // A leak is reported at exit, and has no one input.
  if (!saved.empty() || finding.kind() == "memory-leak") return saved;
  const std::vector<std::string> history = InputHistory::Read(folder.root.path());
  return history.empty() ? "" : history.back();
}

// An input that was passed over seems to reach nothing, and must not be pruned for that.
bool RanEverySeed(const FuzzerProcess& process, const Detours& detours) {
  return process.status() == 0 && process.loaded() && detours.signatures.empty() &&
         !absl::StrContains(process.log(), kNeedsCudaSkip) &&
         !absl::StrContains(process.log(), kNeedsOperatorSkip);
}

class Campaign {
 public:
  Campaign(const CampaignOptions& options, std::unique_ptr<Ledger> ledger)
      : options_(options), ledger_(std::move(ledger)) {}

  absl::Status Prepare() {
    const CampaignFolder& folder = ledger_->folder();
    RunLog log = ledger_->log();
    std::vector<int> shares;
    for (const std::string_view target : kFuzzTargets) {
      if (!options_.targets.empty() && std::ranges::count(options_.targets, target) == 0) continue;
      for (const std::string& sanitizer : options_.sanitizers) {
        if (!RunsCases(target) && sanitizer != options_.sanitizers[0]) continue;
        ABSL_RETURN_IF_ERROR(InvokeFuzzer({sanitizer}, target, options_.limits).status());
        log.lanes.push_back({std::string(target), sanitizer});
        shares.push_back(ShareOf(target, sanitizer));
      }
      ABSL_RETURN_IF_ERROR(folder.SetAsideEmptyEntries(target));
      log.corpus_sizes[std::string(target)] =
          std::ssize(CampaignFolder::List(folder.Corpus(target)));
    }
    log.problems = FindLostCorpora(log, ledger_->earlier_runs());
    ABSL_ASSIGN_OR_RETURN(const auto unrecorded, folder.ListInputsWithoutRecord());
    std::ranges::transform(unrecorded, std::back_inserter(log.problems), DescribeMissingRecord);
    for (const std::filesystem::path& model : options_.models)
      ABSL_RETURN_IF_ERROR(AddModelSeeds(model, folder));
    for (const auto& [target, size] : log.corpus_sizes) {
      if (options_.expects_corpus && size == 0)
        log.problems.push_back("the corpus of " + target + " is missing");
      ABSL_RETURN_IF_ERROR(AddFormatSeeds(target, folder));
      if (target == "graph" && size == 0 && !options_.onnx_tests.empty())
        ABSL_RETURN_IF_ERROR(AddTestSeeds(options_.onnx_tests, folder));
      corpora_.try_emplace(target, folder.Corpus(target));
    }
    log.problems.emplace_back(kUnfinished);
    log.device = options_.uses_cuda ? "cuda" : "simgpu";
    for (const FindingRecord& record : ledger_->inherited())
      log.not_replayed[record.id] = "the time for earlier findings ended before its turn";
    lanes_ = log.lanes;
    time_share_.emplace(shares, options_.time * options_.jobs);
    inbox_ = CampaignFolder::List(folder.Inbox());
    ledger_->EditLog([&](RunLog& own) { own = log; });
    return SaveLog();
  }

  absl::StatusOr<CampaignProgress> Run(const std::function<bool(const CampaignProgress&)>& report) {
    start_ = absl::Now();
    std::vector<std::future<absl::Status>> jobs(options_.jobs);
    for (auto& job : jobs)
      job = std::async(std::launch::async, [this] { return StopUnlessOk(Work()); });
    absl::Status status;
    bool interrupted = false;
    for (auto& job : jobs) {
      while (job.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
        status.Update(StopUnlessOk(KeepRecords()));
        if (!report(Progress())) stopping_ = interrupted = true;
      }
      status.Update(job.get());
    }
    AddSamples();
    ledger_->EditLog([&](RunLog& log) {
      std::erase(log.problems, kUnfinished);
      const std::vector<std::string> more =
          status.ok() ? FindIdleLanes(log, ledger_->earlier_runs(), interrupted)
                      : std::vector{std::string(status.message())};
      std::ranges::copy(more, std::back_inserter(log.problems));
      std::ranges::copy(
          FindUncheckedKernels(log.lanes, *RegistryUnderTest(), GeneratorsUnderTest()),
          std::back_inserter(log.problems));
    });
    status.Update(SaveLog());
    ABSL_RETURN_IF_ERROR(status);
    return Progress();
  }

 private:
  CampaignProgress Progress() const {
    return {absl::Now() - start_, ledger_->log(), ledger_->Findings()};
  }

  absl::Status StopUnlessOk(absl::Status status) {
    if (!status.ok()) stopping_ = true;
    return status;
  }

  absl::Status SaveLog() {
    ledger_->EditLog([&](RunLog& log) {
      for (const auto& [target, corpus] : corpora_) log.corpus_sizes[target] = corpus.size();
    });
    return ledger_->SaveLog();
  }

  void AddSamples() {
    ledger_->EditLog([](RunLog& log) {
      for (LaneRecord& lane : log.lanes)
        lane.samples.push_back({SecondsNow(), lane.executions, lane.edges});
    });
  }

  absl::Status KeepRecords() {
    const absl::Time now = absl::Now();
    if (now > sampled_ + std::max(options_.time / kSamplesPerRun, absl::Seconds(1))) {
      sampled_ = now;
      AddSamples();
    }
    if (now < saved_ + kSavingInterval) return absl::OkStatus();
    saved_ = now;
    return SaveLog();
  }

  absl::Status Work() {
    ABSL_ASSIGN_OR_RETURN(TemporaryFolder folder, TemporaryFolder::Create());
    Investigator investigator(
        *ledger_, std::move(folder), options_.limits, options_.time_to_minimise,
        [this] { return !stopping_; }, options_.uses_cuda);
    for (size_t next = next_left_over_++; next < inbox_.size() && !stopping_;
         next = next_left_over_++)
      ABSL_RETURN_IF_ERROR(investigator.Resume(ledger_->folder().Inbox() / inbox_[next]));
    const absl::Time enough =
        absl::Now() + std::max(options_.time / kRecheckingFraction, kLeastRechecking);
    const std::vector<FindingRecord>& old = ledger_->inherited();
    for (size_t next = next_inherited_++; next < old.size() && !stopping_ && absl::Now() < enough;
         next = next_inherited_++)
      ABSL_RETURN_IF_ERROR(investigator.Recheck(old[next]));
    while (!stopping_) {
      std::unique_lock lock(mutex_);
      const std::optional<TimeShare::Slice> slice =
          time_share_->Next(start_ + options_.time - absl::Now());
      if (!slice) break;
      const uint32_t seed = std::max(next_seed_++, 1U);
      lock.unlock();
      ABSL_ASSIGN_OR_RETURN(const TimeShare::Outcome outcome, Fuzz(*slice, seed, investigator));
      lock.lock();
      time_share_->Finish(*slice, outcome);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TimeShare::Outcome> Fuzz(const TimeShare::Slice& slice, uint32_t seed,
                                          Investigator& investigator) {
    const absl::Time start = absl::Now();
    const LaneRecord& lane = lanes_[slice.lane];
    const Build build{
        lane.sanitizer,
        instruction_sets_[RunsCases(lane.target) ? slice.turn % instruction_sets_.size() : 0]};
    Corpus& corpus = corpora_.at(lane.target);
    Random random(seed);
    const Detours detours = ledger_->DrawDetours(random);
    ABSL_ASSIGN_OR_RETURN(const FuzzerFolder folder, FuzzerFolder::Create());
    ABSL_RETURN_IF_ERROR(corpus.Lend(slice.seeds, random, folder));
    ABSL_RETURN_IF_ERROR(WriteFile(folder.root / Detours::kFile, detours.ToString()));
    ABSL_ASSIGN_OR_RETURN(Invocation invocation, InvokeFuzzer(build, lane.target, options_.limits));
    invocation.arguments.push_back("--campaign=" + folder.root.path().string());
    invocation.environment[kFuzzCudaVariable] = options_.uses_cuda ? "1" : "0";
    ABSL_ASSIGN_OR_RETURN(
        const std::unique_ptr<FuzzerProcess> process,
        FuzzerProcess::Start(invocation, folder, slice.time, options_.limits.time, seed));
    ABSL_ASSIGN_OR_RETURN(TimeShare::Outcome outcome, Follow(*process, slice.lane, build, folder));
    ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding, process->Outcome());
    if (may_prune_ && lane.sanitizer == "asan" && RanEverySeed(*process, detours))
      corpus.Prune(folder);
    outcome.crashed = finding.has_value();
    outcome.killed = !finding && process->killed();
    ledger_->EditLog([&](RunLog& log) {
      Counters& counters = log.lanes[slice.lane].counters;
      if (outcome.crashed) ++counters[kCrashesCounter];
      if (outcome.killed) ++counters[kKillsCounter];
      if (lane.sanitizer == "asan" && RunsCases(lane.target) && process->status() != 0 &&
          !(finding && finding->kind() == "memory-leak"))
        ++counters[absl::StrCat(kSkippedPrefix, kNoLeakScanSkip)];
    });
    // The kernel sends SIGKILL when memory runs out, which may be the doing of the last input.
    if (finding || (outcome.killed && process->status() == 128 + SIGKILL)) {
      const Finding cause = finding.value_or(KilledFuzzer());
      const std::string input = InputBehind(cause, folder);
      if (finding) corpus.Withhold(input);
      ABSL_RETURN_IF_ERROR(
          investigator.Investigate({lane.target, build.sanitizer, build.isa, cause.signature,
                                    cause.details, input, OwnCustomKernels()},
                                   [&] { return InputHistory::Read(folder.root.path()); }));
    }
    outcome.loaded = process->loaded();
    outcome.total = absl::Now() - start;
    return outcome;
  }

  // Until it ends.
  absl::StatusOr<TimeShare::Outcome> Follow(FuzzerProcess& process, size_t index,
                                            const Build& build, const FuzzerFolder& folder) {
    TimeShare::Outcome outcome;
    absl::Duration harvested;
    for (bool ended = false; !ended;) {
      if (stopping_) process.Stop();
      ended = process.Poll();
      ledger_->EditLog([&](RunLog& log) {
        LaneRecord& lane = log.lanes[index];
        const double seconds = absl::ToDoubleSeconds(
            process.elapsed() - std::exchange(outcome.fuzzing, process.elapsed()));
        lane.executions +=
            process.executions() - std::exchange(outcome.executions, process.executions());
        lane.seconds += seconds;
        lane.seconds_by_isa[build.isa] += seconds;
        lane.edges = std::max(lane.edges, process.edges());
        if (ended) AddCounters(process.log(), lane.counters);
      });
      if (!ended && process.elapsed() < harvested + kHarvestingInterval) continue;
      harvested = process.elapsed();
      ABSL_ASSIGN_OR_RETURN(
          const int64_t gained,
          corpora_.at(lanes_[index].target).Harvest(folder, build.sanitizer, ended));
      outcome.new_features += gained;
    }
    return outcome;
  }

  const CampaignOptions& options_;
  const std::unique_ptr<Ledger> ledger_;
  const std::vector<std::string> instruction_sets_ = InstructionSets();
  // Entries that reach only a project's kernels seem to reach nothing in a build without those.
  const bool may_prune_ = !BelongsToAnotherProject(ledger_->earlier_runs());
  std::vector<LaneRecord> lanes_;  // For their names.
  std::map<std::string, Corpus> corpora_;
  std::vector<std::string> inbox_;
  absl::Time start_;
  absl::Time sampled_;
  absl::Time saved_;
  std::atomic<bool> stopping_ = false;
  std::atomic<size_t> next_left_over_ = 0;
  std::atomic<size_t> next_inherited_ = 0;
  std::mutex mutex_;  // For the rest.
  std::optional<TimeShare> time_share_;
  uint32_t next_seed_ = options_.seed != 0 ? options_.seed : std::random_device()() / 2;
};

}  // namespace

absl::StatusOr<CampaignProgress> RunCampaign(
    const CampaignOptions& options, const std::function<bool(const CampaignProgress&)>& report) {
  ABSL_RETURN_IF_ERROR(CheckFuzzingSetUp(options.uses_cuda));
  ABSL_ASSIGN_OR_RETURN(CampaignFolder folder, CampaignFolder::OpenOrCreate(options.folder));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Ledger> ledger, Ledger::Open(std::move(folder)));
  Campaign campaign(options, std::move(ledger));
  ABSL_RETURN_IF_ERROR(campaign.Prepare());
  return campaign.Run(report);
}

}  // namespace temper
