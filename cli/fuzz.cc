#include <algorithm>
#include <limits>
#include <set>

#include "cli/campaign_report.h"
#include "cli/finding_flags.h"
#include "cli/stop_signals.h"
#include "fuzz/campaign/targets.h"
#include "fuzz/generator/devices.h"
#include "runtime/base/limits.h"
#include "runtime/base/threading.h"

namespace temper {
namespace {

constexpr uint64_t kLeastCaseMemory = uint64_t{256} << 20;

class FuzzCommand final : public Command {
 public:
  Help help() const override {
    return {"fuzz", "Fuzz the runtime under the sanitizers",
            "temper fuzz graph --time 10m --model my_model.onnx"};
  }

  void Declare(Flags& flags) override {
    flags.Choices("TARGET", options_.targets, kFuzzTargets, "The targets to run; all by default");
    flags.Time("--time", options_.time,
               "How long to fuzz, such as 90s or 20m. Ctrl-C ends it early");
    flags.Integer("--jobs", jobs_, 1, kMaxThreads, "Processes at a time");
    flags.Text("--dir", folder_, "Where the corpus and the findings are kept");
    flags.Integer("--seed", seed_, 0, std::numeric_limits<int32_t>::max(),
                  "The first process's seed; 0 picks one");
    flags.Choice("--sanitizer", sanitizer_, std::array<std::string_view, 3>{"asan", "tsan", "both"},
                 "The build to fuzz; by default both, if both are built");
    flags.Choice("--device", device_, std::array<std::string_view, 2>{"simgpu", "cuda"},
                 "With cuda, half of the cases for a GPU run on a real one");
    flags.Repeated("--model", models_, "Seed the graph target with shrunken pieces of this model");
    flags.Text("--onnx-tests", options_.onnx_tests,
               "Seed an empty graph corpus with the ONNX test-data folders below this one");
    flags.Time("--case-time", options_.limits.time,
               "A case that takes longer is slow, and one that takes five times as long hangs");
    flags.Size("--case-memory", case_memory_,
               "The most resident memory of a fuzzer; 4G by default");
    flags.Time("--minimize-time", options_.time_to_minimise,
               "How long to shrink each finding at most");
    flags.Switch("--expect-corpus", options_.expects_corpus,
                 "Fail if the folder has no corpus yet");
    flags.Text("--known-bugs", known_bugs_, "The list of known bugs; by default the checkout's");
  }

  absl::StatusOr<Report> Run() override {
    if (case_memory_ < kLeastCaseMemory)
      return Invalid("--case-memory is ", case_memory_, " bytes; a sanitizer needs at least 256M");
    ABSL_ASSIGN_OR_RETURN(const KnownBugs known, KnownBugs::LoadOrDefault(known_bugs_));
    Progress progress(std::clamp(options_.time / 12, absl::Seconds(1), absl::Minutes(1)));
    if (sanitizer_.empty()) sanitizer_ = Build{"tsan"}.Invoke("fuzz_graph").ok() ? "both" : "asan";
    options_.sanitizers = {sanitizer_};
    if (sanitizer_ == "both") options_.sanitizers.assign(kSanitizers.begin(), kSanitizers.end());
    options_.uses_cuda = device_ == "cuda";
    options_.jobs = static_cast<int>(jobs_);
    options_.folder = folder_;
    options_.seed = static_cast<uint32_t>(seed_);
    options_.models.assign(models_.begin(), models_.end());
    options_.limits.resident_bytes =
        static_cast<int64_t>(std::min(case_memory_, uint64_t{1} << 50));
    CatchStopSignals();
    std::set<std::string> announced;
    const auto report = [&](const CampaignProgress& now) {
      for (const auto& [record, status] : now.findings) {
        if (status != FindingStatus::kOpen && announced.insert(record.id).second)
          progress.Note(absl::StrCat(Name(status), " ", record.id, ": ", record.signature));
      }
      progress.Show(absl::FDivDuration(now.elapsed, options_.time),
                    ProgressLine(now, options_.time));
      return !Interrupted();
    };
    ABSL_ASSIGN_OR_RETURN(const CampaignProgress result, RunCampaign(options_, report));
    ABSL_ASSIGN_OR_RETURN(const CampaignFolder folder, CampaignFolder::Open(folder_));
    return CampaignReport(folder, result, known);
  }

 private:
  CampaignOptions options_;
  std::string sanitizer_;
  std::string device_ = FuzzesCuda() ? "cuda" : "simgpu";
  int64_t jobs_ = AvailableCores();
  std::string folder_{kDefaultCampaign};
  int64_t seed_ = 0;
  std::vector<std::string> models_;
  uint64_t case_memory_ = options_.limits.resident_bytes;
  std::string known_bugs_;
};

}  // namespace

std::unique_ptr<Command> MakeFuzzCommand() { return std::make_unique<FuzzCommand>(); }

}  // namespace temper
