#include "repro/triage/model_trials.h"

#include <algorithm>

#include "kernels/testing/custom.h"
#include "repro/triage/isolated_build_runner.h"
#include "repro/triage/minimize/graph_copy.h"
#include "repro/triage/minimize/reductions.h"
#include "runtime/graph/structure.h"
#include "runtime/op/resolve.h"

namespace temper {
namespace {

constexpr std::string_view kGraph = "model";
constexpr int64_t kUnlimited = int64_t{1} << 40;
// With a limit above this, the oracles report a shortage of memory as a bug.
constexpr int64_t kLargestTightLimit = CaseRuntime::kAmpleMemory - 1;

// A case's text is limited, and a model may have thousands of small weights.
constexpr int64_t kMaxLiteralElementsInAll = 1 << 16;

absl::Status MoveLargeTensors(ByName<CaseTensor>& data, const AnonymousFile& tensors) {
  for (int64_t in_text = 0; auto& [name, tensor] : data) {
    if (!tensor.literal.present() || IsSmallIndexType(tensor.type)) continue;
    const int64_t elements = tensor.type.elements();
    if (elements <= kMaxLiteralElements && in_text + elements <= kMaxLiteralElementsInAll) {
      in_text += elements;
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(tensor.file,
                          AppendTensor(tensors.path(), std::exchange(tensor.literal, Tensor())));
  }
  return absl::OkStatus();
}

// This sorts a copy, since the order of the model's nodes may be what makes it fail.
absl::Status CheckWiring(Graph model) { return SortNodes(model); }

// An exporter may declare the output sizes that it traced, although they follow from open inputs.
// Such a declaration says nothing about other inputs, and after a Loop even its rank may be wrong.
// ONNX's inference still checks every shape.
void OpenOutputs(Graph& model) {
  const auto is_fixed = [](const Port& input) { return input.declared->FixedDims().has_value(); };
  if (std::ranges::all_of(model.inputs, is_fixed)) return;
  for (Port& output : model.outputs) {
    if (output.declared) output.declared->dims.reset();
  }
}

int64_t DataBytes(const Case& model) {
  int64_t bytes = 1;
  for (const auto& [name, data] : model.graphs.begin()->second.data)
    bytes += static_cast<int64_t>(data.type.bytes());
  return bytes;
}

void AddValueTrials(const Case& model, std::vector<Trial>& trials) {
  for (bool other = false; const std::string& isa : InstructionSets()) {
    Case c = model;
    c.runtime.threads = other ? 2 : 1;
    c.runtime.guard = other ? CaseRuntime::Guard::kStart : CaseRuntime::Guard::kEnd;
    other = !other;
    trials.push_back({"values, " + isa, std::move(c), {"release", isa}});
  }
}

void AddWorkloadTrials(Case c, std::vector<Trial>& trials) {
  const Step compile = CompileStep{.graph = std::string(kGraph), .as = "s"};
  const Step run = RunStep{.session = "s"};
  const Step submit = SubmitStep{.session = "s", .as = "f"};
  const Step wait = WaitStep{.future = "f"};
  const Step drop_session = DropStep{{HandleKind::kSession, "s"}};
  const Step drop_runtime = DropStep{{HandleKind::kRuntime, std::string(kMainRuntime)}};
  const auto add = [&](std::string_view name, const std::string& sanitizer,
                       std::vector<Steps> threads) {
    c.threads = std::move(threads);
    c.schedule = Schedule::Seeded(std::ssize(trials));
    trials.push_back({absl::StrCat(name, ", ", sanitizer), c, {sanitizer}});
  };
  c.expect = Expectation::kValid;
  for (const Placement engine : {Placement::kInline, Placement::kPerDevice, Placement::kPooled}) {
    const std::string name = absl::StrCat(kPlacementNames[static_cast<size_t>(engine)], " engine");
    c.runtime.engine = engine;
    add(name, "asan", {{compile, run}});
    c.runtime.threads = c.runtime.streams = 2;
    c.runtime.guard = CaseRuntime::Guard::kOff;
    add("concurrent runs, " + name, "tsan", {{compile, run}, {submit, wait}});
  }
  add("concurrent runs", "asan", {{compile, run}, {submit, wait}});
  add("closed during a run", "asan",
      {{compile, submit, CloseStep{{HandleKind::kSession, "s"}}, wait}});
  add("session dropped first", "asan", {{compile, submit, drop_session, drop_runtime, wait}});
  add("runtime dropped first", "asan", {{compile, drop_runtime, run, drop_session}});
  c.process.emplace();
  add("exit during a run", "asan", {{compile, submit, ExitStep()}});
  c.process.reset();
  const int64_t bytes = DataBytes(c);
  // These limits are too small for the weights, for packing them, and perhaps for a run. Under such
  // a limit, the oracles' serial execution gets no more than kAmpleMemory.
  for (const int64_t halves : {1, 3, 5}) {
    c.runtime.memory_limit = std::clamp<int64_t>(bytes * halves / 2, 1, kLargestTightLimit);
    add(absl::StrCat("memory limit of ", c.runtime.memory_limit, " bytes"), "asan",
        {{compile, run, run}});
  }
}

// Returns a run of the session "s" for each of the inputs. The seeds differ, so that stale values
// do not pass for new ones.
absl::StatusOr<std::vector<RunStep>> RunsOf(std::span<const MadeInputs> series,
                                            const AnonymousFile& tensors) {
  std::vector<RunStep> runs;
  for (const MadeInputs& inputs : series) {
    RunStep run{.session = "s",
                .seed = std::ssize(runs) + 1,
                .inputs = {inputs.tensors.begin(), inputs.tensors.end()},
                .doubtful = !inputs.is_checked};
    ABSL_RETURN_IF_ERROR(MoveLargeTensors(run.inputs, tensors));
    runs.push_back(std::move(run));
  }
  return runs;
}

// Returns the steps that compile the model, and run its own inputs before and after `runs`.
Steps SeriesSteps(std::span<const RunStep> runs) {
  Steps steps = {CompileStep{.graph = std::string(kGraph), .as = "s"}, RunStep{.session = "s"}};
  steps.insert(steps.end(), runs.begin(), runs.end());
  steps.emplace_back(RunStep{.session = "s", .seed = std::ssize(runs) + 1});
  return steps;
}

std::string SeriesName(size_t runs, std::string_view detail) {
  return absl::StrCat("series of ", runs + 1, " shapes, ", detail);
}

void AddSeriesWorkloads(Case c, const std::vector<RunStep>& runs, std::vector<Trial>& trials) {
  c.expect = Expectation::kValid;
  c.schedule = Schedule::Seeded(1);
  c.threads = {SeriesSteps(runs)};
  trials.push_back({SeriesName(runs.size(), "asan"), c, {"asan"}});
  c.runtime.engine = Placement::kPooled;
  c.runtime.threads = c.runtime.streams = 2;
  c.runtime.guard = CaseRuntime::Guard::kOff;
  // The second thread plans one new shape while the first plans another.
  c.threads = {{c.threads[0][0], c.threads[0][1], runs.front()}, {runs.back()}};
  trials.push_back({"concurrent runs of new shapes, tsan", c, {"tsan"}});
}

// The limit has room for the weights as loaded, widened and packed, and for every value of the
// largest run at once. So a shortage means that something is kept for each shape.
Trial MemoryTrial(Case c, const std::vector<RunStep>& runs, int64_t computed_bytes) {
  constexpr int64_t kCopiesOfWeights = 4;
  c.expect = Expectation::kValid;
  c.schedule = Schedule::Seeded(1);
  c.runtime.guard = CaseRuntime::Guard::kOff;
  c.runtime.memory_limit =
      CaseRuntime::kAmpleMemory + kCopiesOfWeights * DataBytes(c) + computed_bytes;
  c.threads = {SeriesSteps(runs)};
  const std::string limit = absl::StrCat("within ", c.runtime.memory_limit >> 20, " MiB");
  return {SeriesName(runs.size(), limit), std::move(c), {"release"}};
}

}  // namespace

absl::StatusOr<Case> CaseOfModel(Graph model, const MadeInputs& inputs,
                                 const AnonymousFile& tensors) {
  ABSL_RETURN_IF_ERROR(CheckWiring(model));
  ABSL_RETURN_IF_ERROR(CheckWithoutTypes(model, *RegistryUnderTest()));
  OpenOutputs(model);
  CaseGraph source = WithWeightsAsData(std::exchange(model, {}));
  source.data.insert(inputs.tensors.begin(), inputs.tensors.end());
  ABSL_RETURN_IF_ERROR(MoveLargeTensors(source.data, tensors));
  return ParseCase(WriteCase({.runtime = {.memory_limit = kUnlimited},
                              .graphs = {{std::string(kGraph), std::move(source)}},
                              .threads = {{RunGraphStep{.graph = std::string(kGraph)}}}}));
}

std::vector<Trial> TrialsOf(const Case& model) {
  std::vector<Trial> trials;
  AddValueTrials(model, trials);
  AddWorkloadTrials(model, trials);
  return trials;
}

absl::StatusOr<std::vector<Trial>> SeriesTrialsOf(const Case& model, const ShapeSeries& series,
                                                  const AnonymousFile& tensors) {
  std::vector<Trial> trials;
  ABSL_ASSIGN_OR_RETURN(std::vector<RunStep> runs, RunsOf(series.checked, tensors));
  if (runs.empty()) return trials;
  // Only a doubtful run that the session refuses is put to the reference kernels.
  std::vector<RunStep> doubtful = runs;
  for (RunStep& run : doubtful) run.doubtful = true;
  trials.push_back({SeriesName(runs.size(), "values"), model, {"release"}});
  trials.back().c.threads = {SeriesSteps(doubtful)};
  std::erase_if(runs, [](const RunStep& run) { return run.doubtful; });
  if (!runs.empty()) AddSeriesWorkloads(model, runs, trials);

  ABSL_ASSIGN_OR_RETURN(runs, RunsOf(series.many, tensors));
  if (runs.empty() || std::ranges::any_of(runs, &RunStep::doubtful)) return trials;
  trials.push_back(MemoryTrial(
      model, runs, std::ranges::max(series.many, {}, &MadeInputs::computed_bytes).computed_bytes));
  return trials;
}

}  // namespace temper
