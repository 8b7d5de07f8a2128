#include "fuzz/campaign/campaign.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/time/clock.h"

#include "fuzz/campaign/fuzzer_process.h"
#include "fuzz/campaign/seeds.h"
#include "fuzz/campaign/time_plan.h"
#include "repro/builds.h"

namespace temper {
namespace {

// The loaders are small and quick to cover.
int ShareOf(std::string_view target) {
  if (!RunsCases(target)) return 1;
  return target == "graph" ? 12 : 6;
}

class Campaign {
 public:
  explicit Campaign(const CampaignOptions& options) : options_(options), folder_(options.folder) {}

  absl::Status Prepare() {
    std::vector<int> shares;
    for (const std::string_view target : kFuzzTargets) {
      if (!options_.targets.empty() && std::ranges::count(options_.targets, target) == 0) continue;
      for (const std::string& sanitizer : options_.sanitizers) {
        ABSL_ASSIGN_OR_RETURN(programs_.emplace_back(),
                              FindProgram(sanitizer, absl::StrCat("fuzz_", target)));
        ended_.targets.push_back({std::string(target), sanitizer});
        shares.push_back(ShareOf(target));
      }
    }
    for (const std::filesystem::path& model : options_.models)
      ABSL_RETURN_IF_ERROR(AddModelSeeds(model, folder_));
    for (const TargetProgress& target : ended_.targets) {
      ABSL_RETURN_IF_ERROR(folder_.CreateCorpus(target.target));
      ABSL_RETURN_IF_ERROR(AddFormatSeeds(target.target, folder_));
    }
    for (std::vector<Slice>& slices : PlanTime(shares, options_.time, options_.jobs))
      jobs_.push_back({std::move(slices)});
    return absl::OkStatus();
  }

  absl::StatusOr<CampaignProgress> Run(const std::function<bool(const CampaignProgress&)>& report) {
    start_ = absl::Now();
    for (bool stopping = false;; absl::SleepFor(absl::Milliseconds(50))) {
      for (Job& job : jobs_) ABSL_RETURN_IF_ERROR(Advance(job, stopping));
      CampaignProgress progress = ended_;
      progress.elapsed = absl::Now() - start_;
      for (const Job& job : jobs_) {
        if (job.process != nullptr)
          Add(*job.process, progress.targets[job.slices[job.slice].target]);
      }
      if (std::ranges::all_of(jobs_, [](const Job& job) { return job.process == nullptr; }))
        return progress;
      stopping = !report(progress) || stopping;
    }
  }

 private:
  struct Job {
    std::vector<Slice> slices;
    size_t slice = 0;
    bool slice_started = false;
    std::unique_ptr<FuzzerProcess> process;
  };

  static void Add(const FuzzerProcess& process, TargetProgress& target) {
    target.executions += process.executions();
    target.time += process.elapsed();
    target.edges = std::max(target.edges, process.edges());
  }

  absl::Status Advance(Job& job, bool stopping) {
    if (job.process != nullptr) {
      if (stopping) job.process->Stop();
      if (!job.process->Poll()) return absl::OkStatus();
      ABSL_RETURN_IF_ERROR(Collect(*std::exchange(job.process, nullptr),
                                   ended_.targets[job.slices[job.slice].target]));
    }
    for (; !stopping && job.slice < job.slices.size(); ++job.slice, job.slice_started = false) {
      const Slice& slice = job.slices[job.slice];
      const absl::Duration left = start_ + slice.end - absl::Now();
      // Every slice runs at least once, however late it is.
      if (std::exchange(job.slice_started, true) && left < absl::Seconds(1)) continue;
      const std::string& target = ended_.targets[slice.target].target;
      const uint32_t seed = options_.seed == 0 ? 0 : options_.seed + starts_;
      ABSL_ASSIGN_OR_RETURN(job.process,
                            FuzzerProcess::Start(programs_[slice.target], folder_.Corpus(target),
                                                 folder_.Artifact(starts_++), left, seed));
      break;
    }
    return absl::OkStatus();
  }

  absl::Status Collect(const FuzzerProcess& process, TargetProgress& target) {
    Add(process, target);
    AddCounters(process.log(), target.counters);
    ABSL_ASSIGN_OR_RETURN(const std::optional<Finding> finding, process.Outcome());
    if (!finding) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(
        StoredFinding stored,
        folder_.Store(*finding, target.target, target.sanitizer, process.artifact()));
    if (std::ranges::count(ended_.findings, stored.id, &StoredFinding::id) == 0)
      ended_.findings.push_back(std::move(stored));
    return absl::OkStatus();
  }

  const CampaignOptions& options_;
  const CampaignFolder folder_;
  std::vector<std::filesystem::path> programs_;  // Per target.
  CampaignProgress ended_;
  std::vector<Job> jobs_;
  absl::Time start_;
  uint32_t starts_ = 0;
};

}  // namespace

absl::StatusOr<CampaignProgress> RunCampaign(
    const CampaignOptions& options, const std::function<bool(const CampaignProgress&)>& report) {
  Campaign campaign(options);
  ABSL_RETURN_IF_ERROR(campaign.Prepare());
  return campaign.Run(report);
}

}  // namespace temper
