// `temper bench`: times a model on one set of shapes or on a series, and prints a line for each
// planned node.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"

#include "cli/command.h"
#include "cli/model_flags.h"
#include "kernels/testing/custom.h"
#include "runtime/base/threading.h"
#include "runtime/gpu/gpu.h"
#include "runtime/session/kernel_timer.h"
#include "sanitizers/crash/fault_locator.h"

namespace temper {
namespace {

void AddTable(const std::vector<NodeTiming>& rows, Report& report) {
  int width = 4;
  for (const NodeTiming& row : rows) width = std::max(width, static_cast<int>(row.node.size()));
  report.json["nodes"] = Json::array();
  report.text = absl::StrFormat("%-*s  %-24s  %-22s  %9s  %-6s  %s\n", width, "node", "operator",
                                "output", "ms", "device", "kernel");
  for (const NodeTiming& row : rows) {
    const double median_ms = absl::ToDoubleMilliseconds(row.median);
    absl::StrAppendFormat(&report.text, "%-*s  %-24s  %-22s  %9.3f  %-6s  %s\n", width, row.node,
                          row.op, row.output, median_ms, row.device, row.kernel);
    report.json["nodes"].push_back({{"node", row.node},
                                    {"op", row.op},
                                    {"output", row.output},
                                    {"device", row.device},
                                    {"kernel", row.kernel},
                                    {"median_ms", median_ms}});
  }
}

double MedianMs(std::vector<absl::Duration> samples) {
  return absl::ToDoubleMilliseconds(MedianOf(std::move(samples)));
}

// The time of each run of one pass through the series of inputs.
using PassTimes = std::vector<absl::Duration>;

absl::Duration TotalOf(const PassTimes& pass) {
  return std::accumulate(pass.begin(), pass.end(), absl::ZeroDuration());
}

// Adds the inputs, each with the time of its first run and the median of its later ones.
void AddSeries(const std::vector<MadeInputs>& series, const PassTimes& first,
               const std::vector<PassTimes>& later, Report& report) {
  report.json["series"] = Json::array();
  if (series.size() > 1)
    absl::StrAppendFormat(&report.text, "\n%10s  %10s  inputs\n", "first ms", "later ms");
  for (size_t run = 0; run < series.size(); ++run) {
    std::vector<absl::Duration> samples;
    samples.reserve(later.size());
    for (const PassTimes& pass : later) samples.push_back(pass[run]);
    const double first_ms = absl::ToDoubleMilliseconds(first[run]);
    const double median_ms = MedianMs(std::move(samples));
    report.json["series"]
        .emplace_back(ShapesJson(series[run]))
        .update({{"first_ms", first_ms}, {"median_ms", median_ms}});
    report.text += series.size() > 1 ? absl::StrFormat("%10.3f  %10.3f  %s\n", first_ms, median_ms,
                                                       series[run].ToString())
                                     : absl::StrCat("\ninputs: ", series[run].ToString());
  }
}

// Adds what the GPU was asked to do in one run, on average.
void AddGpuCounts(const GpuCounts& counts, int64_t runs, Report& report) {
  const auto per_run = [&](int64_t total) {
    return static_cast<double>(total) / static_cast<double>(runs);
  };
  const GpuCounts::Launch& launch = counts.least_parallel;
  Json& json = report.json["gpu"] = {{"uploads", per_run(counts.uploads.count)},
                                     {"upload_bytes", per_run(counts.uploads.bytes)},
                                     {"downloads", per_run(counts.downloads.count)},
                                     {"download_bytes", per_run(counts.downloads.bytes)},
                                     {"waits", per_run(counts.waits)},
                                     {"least_parallel", nullptr}};
  absl::StrAppendFormat(
      &report.text, "each run: uploads %g (%.0f bytes), downloads %g (%.0f bytes), host waits %g\n",
      per_run(counts.uploads.count), per_run(counts.uploads.bytes), per_run(counts.downloads.count),
      per_run(counts.downloads.bytes), per_run(counts.waits));
  if (launch.elements == 0) return;
  json["least_parallel"] = {
      {"kernel", launch.kernel}, {"threads", launch.threads}, {"elements", launch.elements}};
  absl::StrAppendFormat(&report.text,
                        "least parallel launch: %s, with %d threads for %d elements\n",
                        launch.kernel, launch.threads, launch.elements);
}

class BenchCommand final : public Command {
 public:
  Help help() const override {
    return {"bench", "Time a model, and show each node's kernel",
            "temper bench bert.onnx --threads 2 --dim sequence_length=8..64"};
  }

  void Declare(Flags& flags) override {
    flags.Required("MODEL", model_,
                   "An .onnx or .onnxtxt file. Inputs that are not given are made up");
    flags.Integer("--runs", runs_, 1, 1'000'000,
                  "Timed runs, or passes through a series, after the first");
    inputs_.Declare(flags);
    shapes_.Declare(flags);
    runtime_.Declare(flags);
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const std::vector<ShapeRequest> requests, shapes_.Requests());
    const auto timer = std::make_shared<KernelTimer>(std::make_shared<FaultLocator>());
    ABSL_ASSIGN_OR_RETURN(const auto runtime, runtime_.MakeRuntime(timer));
    const absl::Duration load_start = clock_->Now();
    ABSL_ASSIGN_OR_RETURN(Graph graph, RuntimeFlags::Load(model_, *runtime));
    load_time_ = clock_->Now() - load_start;
    ABSL_RETURN_IF_ERROR(ChooseInputs(graph, requests));
    const absl::Duration compile_start = clock_->Now();
    ABSL_ASSIGN_OR_RETURN(const auto session, runtime_.Compile(model_, std::move(graph), runtime));
    load_time_ += clock_->Now() - compile_start;
    ABSL_ASSIGN_OR_RETURN(const PassTimes first, TimePass(*session));

    // On a GPU the timer waits for each kernel, so there the whole model is timed in separate runs.
    const bool has_gpu = runtime->gpu() != nullptr;
    if (has_gpu) runtime->gpu()->TakeCounts();
    ABSL_ASSIGN_OR_RETURN(const std::vector<PassTimes> later,
                          TimeLaterPasses(*session, has_gpu ? nullptr : timer.get()));
    const GpuCounts counts = has_gpu ? runtime->gpu()->TakeCounts() : GpuCounts();
    if (has_gpu) ABSL_RETURN_IF_ERROR(TimeLaterPasses(*session, timer.get()).status());
    Report report{.json = ShapesJson(series_[0])};
    AddTable(timer->Timings(), report);
    AddSeries(series_, first, later, report);
    AddTotals(*runtime, first, later, report);
    if (has_gpu) AddGpuCounts(counts, runs_ * std::ssize(series_), report);
    return report;
  }

 private:
  // The maker shares the weights, so it must be gone before the session packs and frees them.
  absl::Status ChooseInputs(Graph& graph, std::span<const ShapeRequest> requests) {
    ABSL_ASSIGN_OR_RETURN(TensorMap given, inputs_.ReadFor(graph));
    ABSL_ASSIGN_OR_RETURN(
        const InputMaker maker,
        InContext(InputMaker::Create(graph, std::move(given), RegistryUnderTest()), model_));
    ABSL_ASSIGN_OR_RETURN(series_,
                          InContext(MakeSeries(maker, requests, SizeScale::kTypical), model_));
    return absl::OkStatus();
  }

  // Only one run's tensors exist at a time, and making them is not timed.
  absl::StatusOr<PassTimes> TimePass(Session& session) {
    PassTimes times;
    for (const MadeInputs& inputs : series_) {
      if (series_.size() > 1 || tensors_.empty()) {
        ABSL_ASSIGN_OR_RETURN(tensors_, InContext(inputs.Tensors(), model_));
      }
      const absl::Duration start = clock_->Now();
      ABSL_RETURN_IF_ERROR(InContext(inputs.Explain(session.Run(tensors_).status()), model_));
      times.push_back(clock_->Now() - start);
    }
    return times;
  }

  // The nodes are timed too unless `timer` is null.
  absl::StatusOr<std::vector<PassTimes>> TimeLaterPasses(Session& session, KernelTimer* timer) {
    std::vector<PassTimes> passes(runs_);
    for (PassTimes& pass : passes) {
      if (timer != nullptr) timer->StartRun();
      ABSL_ASSIGN_OR_RETURN(pass, TimePass(session));
    }
    return passes;
  }

  void AddTotals(const Runtime& runtime, const PassTimes& first,
                 const std::vector<PassTimes>& later, Report& report) const {
    std::vector<absl::Duration> totals(later.size());
    std::ranges::transform(later, totals.begin(), TotalOf);
    const double median_ms = MedianMs(std::move(totals));
    const double first_ms = absl::ToDoubleMilliseconds(TotalOf(first));
    const double load_ms = absl::ToDoubleMilliseconds(load_time_);
    const size_t peak_bytes = runtime.memory_stats().peak_bytes;
    report.json.update({{"median_ms", median_ms},
                        {"first_ms", first_ms},
                        {"load_ms", load_ms},
                        {"peak_bytes", peak_bytes},
                        {"runs", runs_},
                        {"threads", runtime.threads()}});
    const bool is_series = series_.size() > 1;
    absl::StrAppendFormat(
        &report.text,
        "\nmedian %.3f ms over %d %s on %d threads; first %s %.1f ms; load %.1f ms; peak %.1f "
        "MiB\n",
        median_ms, runs_,
        is_series ? absl::StrCat("passes of ", series_.size(), " shapes") : "runs",
        runtime.threads(), is_series ? "pass" : "run", first_ms, load_ms,
        static_cast<double>(peak_bytes) / (1 << 20));
    if (runtime.gpu() == nullptr) return;
    const size_t gpu_bytes = runtime.gpu()->allocator()->stats().peak_bytes;
    report.json["gpu_peak_bytes"] = gpu_bytes;
    absl::StrAppendFormat(&report.text, "peak on the GPU %.1f MiB\n",
                          static_cast<double>(gpu_bytes) / (1 << 20));
  }

  const std::shared_ptr<Threading> clock_ = SystemThreading();
  std::string model_;
  int64_t runs_ = 20;
  InputFlags inputs_;
  ShapeFlags shapes_;
  RuntimeFlags runtime_;
  std::vector<MadeInputs> series_;
  TensorMap tensors_;  // Those of the latest run.
  absl::Duration load_time_;
};

}  // namespace

std::unique_ptr<Command> MakeBenchCommand() { return std::make_unique<BenchCommand>(); }

}  // namespace temper
