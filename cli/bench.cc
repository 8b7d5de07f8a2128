#include <algorithm>
#include <chrono>

#include "absl/strings/str_format.h"

#include "cli/command.h"
#include "cli/model_flags.h"
#include "kernels/testing/fill.h"
#include "runtime/plan/plan.h"
#include "sanitizers/crash/fault_locator.h"

namespace temper {
namespace {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

double Median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

// These two have no default, so that the compiler refuses a kind that has no name.
const char* SuffixOf(Activation::Kind kind) {
  switch (kind) {
    case Activation::Kind::kRelu:
      return "+Relu";
    case Activation::Kind::kClip:
      return "+Clip";
    case Activation::Kind::kTanh:
      return "+Tanh";
    case Activation::Kind::kSigmoid:
      return "+Sigmoid";
    case Activation::Kind::kGelu:
      return "+Gelu";
    case Activation::Kind::kNone:
      break;
  }
  return "";
}

const char* DeviceOf(Route route) {
  switch (route) {
    case Route::kGpu:
      return "gpu";
    case Route::kHostToGpu:
      return "to gpu";
    case Route::kGpuToHost:
      return "to cpu";
    case Route::kHost:
      break;
  }
  return "cpu";
}

// Times each launch, and lists the steps in the order of their plans.
class StepTimer final : public FaultLocator {
 public:
  struct Row {
    std::string node, op, kernel, shape, device;
    std::vector<double> samples;
    Stopwatch watch;
  };

  // Between runs.
  void StartRun() { plans_ = 0; }
  std::vector<Row> rows() const {
    std::vector<Row> all;
    for (const std::vector<Row>& plan : rows_) all.insert(all.end(), plan.begin(), plan.end());
    return all;
  }

  // A plan's steps may run at once, but each has a row of its own.
  void BeforePlan(const Plan& plan) override {
    if (plans_ && ++*plans_ > rows_.size()) rows_.emplace_back(plan.steps.size());
    graph_ = &plan.graph;
  }
  absl::Status BeforeLaunch(const KernelCall& call) override {
    if (Row* const row = RowOf(call)) row->watch = {};
    return FaultLocator::BeforeLaunch(call);
  }
  void AfterLaunch(const KernelCall& call, const absl::Status& result) override {
    Row* const row = RowOf(call);
    // A failure shows when the run's result is downloaded.
    if (row != nullptr && call.def.writes_gpu()) call.gpu->Synchronize().IgnoreError();
    FaultLocator::AfterLaunch(call, result);
    if (row == nullptr) return;
    row->samples.push_back(row->watch.milliseconds());
    if (row->samples.size() > 1) return;
    row->node = call.graph.NameOf(call.node);
    row->op = OpWithEpilogue(call.node);
    row->kernel = absl::StrCat(call.def.name, call.detail.empty() ? "" : " ", call.detail);
    row->device = DeviceOf(call.def.route);
    row->shape = call.outputs[0].type().ToString();
  }

 private:
  // Null while warming up, and for a constant that is being folded.
  Row* RowOf(const KernelCall& call) {
    if (plans_.value_or(0) == 0 || &call.graph != graph_) return nullptr;
    return &rows_[*plans_ - 1][&call.node - graph_->nodes.data()];
  }

  static std::string OpWithEpilogue(const Node& node) {
    std::string op = node.op;
    for (int i = 0; i < node.epilogue.addends; ++i) op += "+Add";
    return op + SuffixOf(node.epilogue.activation.kind);
  }

  std::optional<size_t> plans_;  // Begun in this run. Nothing until the timed runs begin.
  const Graph* graph_ = nullptr;
  std::vector<std::vector<Row>> rows_;
};

// Random floats, and zeros for integers, which may be indices. An open dimension is 1.
absl::Status FillMissingInputs(const Session& session, TensorMap& inputs) {
  for (const Port& port : session.inputs()) {
    if (inputs.contains(port.name)) continue;
    if (!port.declared->dims)
      return Invalid("input '", port.name, "' has no declared rank; give it with --input");
    ABSL_ASSIGN_OR_RETURN(const TensorType type, port.declared->Bind(1, 1));
    ABSL_ASSIGN_OR_RETURN(
        inputs[port.name],
        MakeFilled(type, {IsFloat(type.dtype()) ? FillRule::kUniform : FillRule::kZeros}));
  }
  return absl::OkStatus();
}

void AddTable(const std::vector<StepTimer::Row>& rows, Report& report) {
  int width = 4;
  for (const StepTimer::Row& row : rows) width = std::max(width, static_cast<int>(row.node.size()));
  report.json["nodes"] = Json::array();
  report.text = absl::StrFormat("%-*s  %-24s  %-22s  %9s  %-6s  %s\n", width, "node", "operator",
                                "output", "ms", "device", "kernel");
  for (const StepTimer::Row& row : rows) {
    const double median = Median(row.samples);
    absl::StrAppendFormat(&report.text, "%-*s  %-24s  %-22s  %9.3f  %-6s  %s\n", width, row.node,
                          row.op, row.shape, median, row.device, row.kernel);
    report.json["nodes"].push_back({{"node", row.node},
                                    {"op", row.op},
                                    {"output", row.shape},
                                    {"device", row.device},
                                    {"kernel", row.kernel},
                                    {"median_ms", median}});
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
    const auto timer = std::make_shared<StepTimer>();
    ABSL_ASSIGN_OR_RETURN(const auto runtime, runtime_.MakeRuntime(timer));
    const Stopwatch load;
    ABSL_ASSIGN_OR_RETURN(Graph graph, RuntimeFlags::Load(model_, *runtime));
    double load_ms = load.milliseconds();
    ABSL_ASSIGN_OR_RETURN(TensorMap inputs, inputs_.ReadFor(graph));
    const Stopwatch compile;
    ABSL_ASSIGN_OR_RETURN(const auto session, runtime_.Compile(model_, std::move(graph), runtime));
    load_ms += compile.milliseconds();
    ABSL_RETURN_IF_ERROR(InContext(FillMissingInputs(*session, inputs), model_));
    ABSL_RETURN_IF_ERROR(InContext(session->Run(inputs).status(), model_));

    // Timing a GPU's steps waits for each of them, so there the whole is timed in runs of its own.
    const Gpu* const gpu = runtime->gpu();
    ABSL_ASSIGN_OR_RETURN(const std::vector<double> samples,
                          TimeRuns(*session, inputs, gpu != nullptr ? nullptr : timer.get()));
    if (gpu != nullptr) ABSL_RETURN_IF_ERROR(TimeRuns(*session, inputs, timer.get()).status());
    const size_t peak_bytes = runtime->memory_stats().peak_bytes;
    Report report{.json = {{"median_ms", Median(samples)},
                           {"load_ms", load_ms},
                           {"peak_bytes", peak_bytes},
                           {"runs", runs_},
                           {"threads", runtime->threads()}}};
    AddTable(timer->rows(), report);
    absl::StrAppendFormat(
        &report.text, "\nmedian %.3f ms over %d runs on %d threads; load %.1f ms; peak %.1f MiB\n",
        Median(samples), runs_, runtime->threads(), load_ms,
        static_cast<double>(peak_bytes) / (1 << 20));
    if (gpu != nullptr) {
      const size_t gpu_bytes = gpu->allocator()->stats().peak_bytes;
      report.json["gpu_peak_bytes"] = gpu_bytes;
      absl::StrAppendFormat(&report.text, "peak on the GPU %.1f MiB\n",
                            static_cast<double>(gpu_bytes) / (1 << 20));
    }
    return report;
  }

 private:
  absl::StatusOr<std::vector<double>> TimeRuns(Session& session, const TensorMap& inputs,
                                               StepTimer* timer) const {
    std::vector<double> samples;
    for (int64_t run = 0; run < runs_; ++run) {
      if (timer != nullptr) timer->StartRun();
      const Stopwatch watch;
      ABSL_RETURN_IF_ERROR(InContext(session.Run(inputs).status(), model_));
      samples.push_back(watch.milliseconds());
    }
    return samples;
  }

  std::string model_;
  int64_t runs_ = 20;
  InputFlags inputs_;
  RuntimeFlags runtime_;
};

}  // namespace

std::unique_ptr<Command> MakeBenchCommand() { return std::make_unique<BenchCommand>(); }

}  // namespace temper
