// `temper bench`: times a model, and prints a line for each planned node.

#include <algorithm>

#include "absl/strings/str_format.h"

#include "cli/command.h"
#include "cli/model_flags.h"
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

class BenchCommand final : public Command {
 public:
  Help help() const override {
    return {"bench", "Time a model, and show each node's kernel",
            "temper bench resnet50.onnx --threads 2 --runs 50"};
  }

  void Declare(Flags& flags) override {
    flags.Required("MODEL", model_,
                   "An .onnx or .onnxtxt file. Inputs that are not given are generated");
    flags.Integer("--runs", runs_, 1, 1'000'000, "Timed runs, after one to warm up");
    inputs_.Declare(flags);
    runtime_.Declare(flags);
  }

  absl::StatusOr<Report> Run() override {
    const auto timer = std::make_shared<KernelTimer>(std::make_shared<FaultLocator>());
    ABSL_ASSIGN_OR_RETURN(const auto runtime, runtime_.MakeRuntime(timer));
    const absl::Duration load_start = clock_->Now();
    ABSL_ASSIGN_OR_RETURN(Graph graph, RuntimeFlags::Load(model_, *runtime));
    double load_ms = absl::ToDoubleMilliseconds(clock_->Now() - load_start);
    ABSL_ASSIGN_OR_RETURN(TensorMap inputs, inputs_.ReadFor(graph));
    const absl::Duration compile_start = clock_->Now();
    ABSL_ASSIGN_OR_RETURN(const auto session, runtime_.Compile(model_, std::move(graph), runtime));
    load_ms += absl::ToDoubleMilliseconds(clock_->Now() - compile_start);
    ABSL_RETURN_IF_ERROR(InContext(GenerateMissingInputs(session->inputs(), inputs), model_));
    ABSL_RETURN_IF_ERROR(InContext(session->Run(inputs).status(), model_));

    // On a GPU the timer waits for each kernel, so there the whole model is timed in separate runs.
    const Gpu* const gpu = runtime->gpu();
    ABSL_ASSIGN_OR_RETURN(const double median_ms,
                          TimeRuns(*session, inputs, gpu != nullptr ? nullptr : timer.get()));
    if (gpu != nullptr) ABSL_RETURN_IF_ERROR(TimeRuns(*session, inputs, timer.get()).status());
    const size_t peak_bytes = runtime->memory_stats().peak_bytes;
    Report report{.json = {{"median_ms", median_ms},
                           {"load_ms", load_ms},
                           {"peak_bytes", peak_bytes},
                           {"runs", runs_},
                           {"threads", runtime->threads()}}};
    AddTable(timer->Timings(), report);
    absl::StrAppendFormat(
        &report.text, "\nmedian %.3f ms over %d runs on %d threads; load %.1f ms; peak %.1f MiB\n",
        median_ms, runs_, runtime->threads(), load_ms, static_cast<double>(peak_bytes) / (1 << 20));
    if (gpu != nullptr) {
      const size_t gpu_bytes = gpu->allocator()->stats().peak_bytes;
      report.json["gpu_peak_bytes"] = gpu_bytes;
      absl::StrAppendFormat(&report.text, "peak on the GPU %.1f MiB\n",
                            static_cast<double>(gpu_bytes) / (1 << 20));
    }
    return report;
  }

 private:
  // Returns the median in milliseconds. The nodes are timed too unless `timer` is null.
  absl::StatusOr<double> TimeRuns(Session& session, const TensorMap& inputs,
                                  KernelTimer* timer) const {
    std::vector<absl::Duration> samples;
    for (int64_t run = 0; run < runs_; ++run) {
      if (timer != nullptr) timer->StartRun();
      const absl::Duration start = clock_->Now();
      ABSL_RETURN_IF_ERROR(InContext(session.Run(inputs).status(), model_));
      samples.push_back(clock_->Now() - start);
    }
    return absl::ToDoubleMilliseconds(MedianOf(std::move(samples)));
  }

  const std::shared_ptr<Threading> clock_ = SystemThreading();
  std::string model_;
  int64_t runs_ = 20;
  InputFlags inputs_;
  RuntimeFlags runtime_;
};

}  // namespace

std::unique_ptr<Command> MakeBenchCommand() { return std::make_unique<BenchCommand>(); }

}  // namespace temper
