#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>
#include <limits>

#include "cli/campaign_report.h"
#include "cli/command.h"
#include "repro/builds.h"
#include "runtime/base/threading.h"

namespace temper {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): set by a signal.
volatile std::sig_atomic_t interrupted = 0;

// Rewrites one line on a terminal. In a log it adds a line now and then.
class ProgressPrinter {
 public:
  explicit ProgressPrinter(absl::Duration planned) : planned_(planned) {}
  ~ProgressPrinter() {
    if (terminal_) std::cerr << "\r\033[K";
  }

  void Print(const CampaignProgress& progress) {
    for (; announced_ < progress.findings.size(); ++announced_)
      std::cerr << (terminal_ ? "\r\033[K" : "")
                << "found: " << progress.findings[announced_].signature << "\n";
    if (progress.elapsed < next_) return;
    next_ += terminal_ ? absl::Milliseconds(250)
                       : std::clamp(planned_ / 12, absl::Seconds(1), absl::Minutes(1));
    std::cerr << (terminal_ ? "\r\033[K" : "") << ProgressLine(progress, planned_)
              << (terminal_ ? "" : "\n");
  }

 private:
  const absl::Duration planned_;
  const bool terminal_ = isatty(STDERR_FILENO) != 0;
  absl::Duration next_;
  size_t announced_ = 0;
};

absl::StatusOr<absl::Duration> ParseTime(const std::string& text) {
  absl::Duration time;
  const bool parsed = absl::ParseDuration(text, &time) || absl::ParseDuration(text + "s", &time);
  if (!parsed || time < absl::Seconds(1) || time > absl::Hours(24 * 365))
    return Invalid("--time is '", text,
                   "'; expected from a second to a year, such as 90s, 20m or 1h30m");
  return time;
}

class FuzzCommand final : public Command {
 public:
  Help help() const override {
    return {"fuzz", "Fuzz the runtime under a sanitizer",
            "temper fuzz graph --time 10m --model my_model.onnx"};
  }

  void Declare(Flags& flags) override {
    flags.Choices("TARGET", options_.targets, kFuzzTargets, "The targets to run; all by default");
    flags.Text("--time", time_, "How long to fuzz, such as 90s or 20m. Ctrl-C ends it early");
    flags.Integer("--jobs", jobs_, 1, kMaxThreads, "Processes at a time");
    flags.Text("--dir", folder_, "Where the corpus and the findings are kept");
    flags.Integer("--seed", seed_, 0, std::numeric_limits<int32_t>::max(),
                  "The first process's seed; 0 picks one");
    flags.Choice("--sanitizer", sanitizer_, std::array<std::string_view, 3>{"asan", "tsan", "both"},
                 "The build to fuzz");
    flags.Repeated("--model", models_, "Seed the graph target with shrunken pieces of this model");
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(options_.time, ParseTime(time_));
    options_.jobs = static_cast<int>(jobs_);
    options_.folder = folder_;
    options_.sanitizers = {sanitizer_};
    if (sanitizer_ == "both") options_.sanitizers.assign(kSanitizers.begin(), kSanitizers.end());
    options_.seed = static_cast<uint32_t>(seed_);
    options_.models.assign(models_.begin(), models_.end());
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });

    ProgressPrinter printer(options_.time);
    ABSL_ASSIGN_OR_RETURN(const CampaignProgress progress,
                          RunCampaign(options_, [&](const CampaignProgress& now) {
                            printer.Print(now);
                            return interrupted == 0;
                          }));
    for (const TargetProgress& target : progress.targets) {
      if (target.executions == 0 && interrupted == 0 && progress.findings.empty())
        return absl::UnavailableError(
            absl::StrCat("fuzz_", target.target, " executed nothing; run `temper doctor`"));
    }
    return CampaignReport(options_, progress);
  }

 private:
  CampaignOptions options_;
  std::string sanitizer_ = "asan";
  std::string time_ = "60s";
  int64_t jobs_ = AvailableCores();
  std::string folder_ = "campaign";
  int64_t seed_ = 0;
  std::vector<std::string> models_;
};

}  // namespace

std::unique_ptr<Command> MakeFuzzCommand() { return std::make_unique<FuzzCommand>(); }

}  // namespace temper
