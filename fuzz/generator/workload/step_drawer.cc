#include "fuzz/generator/workload/step_drawer.h"

#include <algorithm>
#include <numeric>

#include "fuzz/generator/devices.h"
#include "fuzz/generator/graph/larger_inputs.h"

namespace temper {
namespace {

using Action = Step::Action;
using enum HandleKind;

constexpr int kAttempts = 12;
constexpr int kMaxDepth = 2;

std::vector<std::string> DrawVariables(Random& random) {
  std::vector<std::string> names(random.OneOf({0, 1, 1, 1, 2, 3}));
  for (std::string& name : names) name = random.OneOf({"a", "a", "b", "b", "c", "d"});
  return names;
}

}  // namespace

CaseRuntime DrawWorkloadRuntime(Random& random) {
  using enum Placement;
  using enum CaseRuntime::Guard;
  CaseRuntime runtime{.threads = random.OneOf({1, 1, 2, 2, 3}),
                      .device = DrawDevice(random),
                      .engine = random.OneOf({kInline, kPooled, kPooled, kPooled, kPerDevice}),
                      .workers = random.OneOf({1, 2, 2, 2, 3}),
                      .kernels = random.OneIn(12) ? KernelTier::kReference : KernelTier::kTuned,
                      .guard = random.OneIn(6) ? random.OneOf({kEnd, kStart}) : kOff};
  if (runtime.engine == kPerDevice || runtime.device != Device::kCpu)
    runtime.streams = random.Between(1, 3);
  return runtime;
}

void StepDrawer::Learn(const Step& step) {
  if (!step.as.empty() && (!step.error || step.action == Action::kSubmit)) {
    const auto parent = std::ranges::find(known_, step.on.name,
                                          [](const Known& known) { return known.subject.name; });
    Known defined = parent == known_.end() ? Known() : *parent;
    defined.subject = {step.defined_kind(), step.as};
    if (step.action == Action::kCreate) defined.runtime = step.as;
    if (!step.graph.empty()) defined.graph = &case_.graphs.at(step.graph);
    if (step.action == Action::kSave) defined.graph = nullptr;
    defined.workers = step.training.workers;
    known_.push_back(std::move(defined));
  }
  for (size_t i = 0; i < step.steps.size() && !step.is_scope(); ++i) Learn(step.steps[i]);
}

std::optional<Step> StepDrawer::Draw(const ActionWeights& weights, int depth) {
  const int total = std::accumulate(weights.begin(), weights.end(), 0);
  for (int attempt = 0; attempt < kAttempts && total > 0; ++attempt) {
    int choice = random_.Index(total);
    const auto action =
        std::ranges::find_if(weights, [&](int weight) { return (choice -= weight) < 0; });
    Step step{.action = static_cast<Action>(action - weights.begin())};
    if (Fill(step, weights, depth)) return step;
  }
  return std::nullopt;
}

Steps StepDrawer::DrawDrops() {
  Steps drops;
  for (const Known& known : known_) drops.push_back({.action = Action::kDrop, .on = known.subject});
  random_.Shuffle(drops);
  return drops;
}

bool StepDrawer::Fill(Step& step, const ActionWeights& weights, int depth) {
  switch (step.action) {
    case Action::kCreate:
      step.with = DrawWorkloadRuntime(random_);
      Name(step);
      return true;
    case Action::kCompile:
      Name(step);
      return DrawGraph(step);
    case Action::kRun:
    case Action::kSubmit:
      return FillRun(step);
    case Action::kWait: {
      const Known* const future = DrawSubject(step, {kFuture});
      if (random_.OneIn(4)) step.timeout_us = random_.OneOf({0, 3, 20, 100, 1000});
      if (future != nullptr && future->graph != nullptr && random_.OneIn(3)) Name(step);
      return future != nullptr;
    }
    case Action::kCancel:
      return DrawSubject(step, {kFuture}) != nullptr;
    case Action::kClose:
      if (random_.OneIn(2) && DrawSubject(step, {kQueue, kStore}) != nullptr) return true;
      if (!random_.OneIn(3)) return DrawSubject(step, {kSession}) != nullptr;
      step.drain = random_.OneIn(2);
      return DrawSubject(step, {kRuntime}) != nullptr;
    case Action::kDrop:
      return DrawSubject(step, {kRuntime, kSession, kResult, kFuture, kTensor, kBuffer, kTrainer,
                                kQueue, kStore}) != nullptr;
    case Action::kEager:
      return FillEager(step);
    case Action::kRead:
      // Rare, since a pool's report of its blocks needs the symbolizer.
      if (weights[static_cast<size_t>(Action::kAlloc)] > 0 && random_.OneIn(8))
        return DrawSubject(step, {kRuntime}) != nullptr;
      return DrawSubject(step, {kTensor, kResult, kBuffer}) != nullptr;
    case Action::kTask:
      DrawSubject(step, {kRuntime});
      step.reads = DrawVariables(random_);
      step.writes = DrawVariables(random_);
      step.fail = random_.OneIn(12);
      step.stream = random_.Between(0, 2);
      if (!random_.OneIn(3)) Name(step);
      if (depth < kMaxDepth && random_.OneIn(3)) FillNested(step, weights, depth);
      return true;
    case Action::kAlloc:
      // Around a power of two, where the pool's rounding and its choice of chunk change.
      step.bytes =
          std::max<int64_t>((int64_t{1} << random_.Between(0, random_.OneOf({10, 14, 18, 22}))) +
                                random_.OneOf({-65, -64, -1, 0, 0, 1, 64, 1000}),
                            0);
      step.alignment = random_.OneOf({1, 4, 8, 64});
      if (random_.OneIn(6)) step.count = random_.Between(2, random_.OneOf({4, 4, 12}));
      if (step.count > 1) step.growth = random_.Between(0, step.bytes);
      if (!random_.OneIn(8)) Name(step);
      [[fallthrough]];
    case Action::kTrim:
      return DrawSubject(step, {kRuntime}) != nullptr;
    case Action::kThread:
    case Action::kFork:
      if (depth == 0) FillNested(step, weights, depth);
      return !step.steps.empty();
    case Action::kExit:
      return true;
    case Action::kTrainer:
    case Action::kQueue:
    case Action::kStore:
    case Action::kTrain:
    case Action::kSave:
    case Action::kPull:
    case Action::kReset:
    case Action::kPush:
      return FillTraining(step);
    case Action::kOverwrite:
      break;  // Another thread might be reading the result, which is the caller's own race.
  }
  return false;
}

const StepDrawer::Known* StepDrawer::DrawSubject(Step& step,
                                                 std::initializer_list<HandleKind> kinds) {
  std::vector<const Known*> fitting;
  for (const Known& known : known_) {
    if (std::ranges::count(kinds, known.subject.kind) > 0) fitting.push_back(&known);
  }
  if (fitting.empty()) return nullptr;
  const Known* const chosen = random_.OneIn(3) ? fitting.back() : random_.Pick(fitting);
  step.on = chosen->subject;
  return chosen;
}

bool StepDrawer::DrawGraph(Step& step) {
  if (case_.graphs.empty()) return false;
  DrawSubject(step, {kRuntime});
  step.graph = std::next(case_.graphs.begin(), random_.Index(case_.graphs.size()))->first;
  return true;
}

bool StepDrawer::FillRun(Step& step) {
  const Known* const session = DrawSubject(step, {kSession});
  if (session == nullptr) return false;
  const std::vector<Port>& inputs = session->graph->graph.inputs;
  step.seed = random_.Between(0, 3);
  if (step.action == Action::kSubmit ? !random_.OneIn(6) : random_.OneIn(3)) Name(step);
  const bool symbolic =
      std::ranges::any_of(inputs, [](const Port& input) { return !input.declared->FixedDims(); });
  if (symbolic && random_.OneIn(2)) {
    GraphEditor editor(*session->graph, grammar_, random_);
    if (editor.Analyse()) step.inputs = LargerInputs(std::move(editor));
  }
  if (!inputs.empty() && random_.OneIn(40)) step.omit = {random_.Pick(inputs).name};
  return true;
}

bool StepDrawer::FillEager(Step& step) {
  if (!DrawGraph(step)) return false;
  const CaseGraph& source = case_.graphs.at(step.graph);
  if (source.graph.outputs.empty()) return false;
  step.seed = random_.Between(0, 3);
  for (const Port& input : source.graph.inputs) {
    const std::string tensor =
        IsFloat(input.declared->dtype) ? DrawTensor(step.on.name, input.declared) : "";
    if (!tensor.empty() && !random_.OneIn(4)) step.args[input.name] = tensor;
  }
  if (random_.OneIn(2)) step.into = DrawTensor(step.on.name, source.graph.outputs[0].declared);
  if (step.into.empty()) Name(step);
  return true;
}

std::string StepDrawer::DrawTensor(const std::string& runtime,
                                   const std::optional<DeclaredType>& type) {
  std::vector<std::string> fitting;
  for (const Known& known : known_) {
    if (known.subject.kind == kTensor && known.runtime == runtime && type && type->FixedDims() &&
        known.graph->graph.outputs[0].declared == type)
      fitting.push_back(known.subject.name);
  }
  return fitting.empty() ? "" : random_.Pick(fitting);
}

void StepDrawer::FillNested(Step& step, ActionWeights weights, int depth) {
  if (step.action == Action::kFork) weights[static_cast<size_t>(Action::kExit)] = 0;
  const size_t outer = known_.size();
  for (int64_t count = random_.Between(1, 3); count > 0; --count) {
    if (std::optional<Step> nested = Draw(weights, depth + 1))
      Learn(step.steps.emplace_back(*std::move(nested)));
  }
  known_.resize(outer);
}

void StepDrawer::Name(Step& step) {
  constexpr std::array kPrefixes = {"rt", "s", "r", "f", "t", "b", "tr", "q", "ps"};
  step.as = absl::StrCat(kPrefixes[static_cast<size_t>(step.defined_kind())], next_number_++);
}

}  // namespace temper
