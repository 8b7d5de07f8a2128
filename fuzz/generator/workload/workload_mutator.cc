#include "fuzz/generator/workload/workload_mutator.h"

#include <algorithm>
#include <utility>

#include "fuzz/generator/workload/schedule_mutator.h"
#include "fuzz/generator/workload/script.h"
#include "fuzz/generator/workload/workload_graphs.h"
#include "kernels/testing/custom.h"

namespace temper {
namespace {

using enum Step::Action;

// A child process costs as much as thirty other cases.
constexpr int kProcessOneIn = 50;
constexpr int kTrainingOneIn = 4;
constexpr int kRacingKernelsOneIn = 10;
constexpr const char* kRacingGraph = "layers";

ActionWeights WeightsOf(std::initializer_list<std::pair<Step::Action, int>> entries,
                        ActionWeights weights = {}) {
  for (const auto& [action, weight] : entries) weights[static_cast<size_t>(action)] = weight;
  return weights;
}

// Each case leaves some features out, so that the others meet more often.
ActionWeights SwitchSomeOff(ActionWeights weights, Random& random) {
  if (random.OneIn(2)) weights = WeightsOf({{kEager, 0}}, weights);
  if (random.OneIn(2)) weights = WeightsOf({{kTask, 0}}, weights);
  for (const Step::Action action : {kAlloc, kRun, kSubmit, kCancel, kClose, kDrop, kCreate}) {
    if (random.OneIn(4)) weights = WeightsOf({{action, 0}}, weights);
  }
  return weights;
}

// From a few tensors' worth to a few graphs' worth, in bytes or as a fraction of a small device.
void TightenBudget(CaseRuntime& runtime, Random& random) {
  const int64_t bytes = random.Between(512, 1024) << random.Between(1, 10);
  if (random.OneIn(3) && runtime.device != Device::kCuda) {
    runtime.device_free = bytes;
    runtime.device_total = bytes + random.Between(0, bytes);
    if (!random.OneIn(3)) runtime.memory_fraction = random.OneOf({0.5, 0.92, 1.0});
  } else {
    runtime.memory_limit = bytes;
  }
}

}  // namespace

WorkloadMutator::WorkloadMutator(std::shared_ptr<const Registry> registry, Focus focus)
    : focus_(focus),
      runtime_(Runtime::Create(std::move(registry), {.threads = 1, .engine = Placement::kInline})
                   .value()),
      grammar_{GeneratorsUnderTest(), runtime_->environment()} {}

ActionWeights WorkloadMutator::Weights() const {
  const ActionWeights work = WeightsOf({{kCompile, 2},
                                        {kRun, 10},
                                        {kSubmit, 12},
                                        {kWait, 8},
                                        {kCancel, 3},
                                        {kEager, 5},
                                        {kRead, 6},
                                        {kTask, 12},
                                        {kThread, 1},
                                        {kClose, 1},
                                        {kDrop, 1}});
  if (focus_ == Focus::kMemory)
    return WeightsOf(
        {{kCompile, 5}, {kAlloc, 16}, {kTrim, 2}, {kDrop, 10}, {kTask, 1}, {kEager, 2}}, work);
  return focus_ == Focus::kThreading
             ? work
             : WeightsOf({{kClose, 8}, {kDrop, 12}, {kCreate, 3}, {kWait, 4}}, work);
}

ActionWeights WorkloadMutator::Weights(const Case& c) const {
  if (!c.graphs.contains(kTrainableGraph)) return Weights();
  const ActionWeights training = WeightsOf({{kTrainer, 1},
                                            {kQueue, 1},
                                            {kStore, 1},
                                            {kTrain, 12},
                                            {kSave, 8},
                                            {kPull, 12},
                                            {kReset, 3},
                                            {kPush, 20},
                                            {kCompile, 0},
                                            {kEager, 0},
                                            {kTask, 2},
                                            {kAlloc, 0}},
                                           Weights());
  return focus_ == Focus::kTeardown ? training : WeightsOf({{kClose, 3}, {kDrop, 2}}, training);
}

// A case dwells on one of the three, so that its few steps meet.
void WorkloadMutator::AddTraining(Case& c, Random& random) const {
  c.graphs.emplace(kTrainableGraph, DrawTrainableGraph(grammar_, random));
  const int subject = random.Index(4);
  const bool resumes = focus_ == Focus::kTraining && subject > 0;
  if (resumes) c.threads = {DrawResumedTraining(c.runtime, random)};
  Script script(c, grammar_, max_nodes(), random);
  if (resumes) {
    for (int extra = random.Index(4); extra > 0; --extra) script.Insert(Weights(c));
  } else {
    if (subject >= 2) script.Append(WeightsOf({{kTrainer, 1}}), 1);
    script.Append(WeightsOf({{subject == 0 ? kStore : kQueue, 1}}), 1);
    script.Append(Weights(c), static_cast<int>(random.Between(3, max_steps())));
    if (focus_ == Focus::kTeardown && random.OneIn(2)) script.DropEverything();
  }
  c.threads = script.Threads();
}

CaseRuntime WorkloadMutator::DrawRuntime(Random& random) const {
  CaseRuntime runtime = DrawWorkloadRuntime(random);
  if (focus_ == Focus::kMemory && !random.OneIn(3)) TightenBudget(runtime, random);
  return runtime;
}

std::vector<Fault> WorkloadMutator::DrawFaults(Random& random) const {
  using enum Fault::At;
  const Fault::At favourite = focus_ == Focus::kMemory     ? kAlloc
                              : focus_ == Focus::kTraining ? kFile
                                                           : kLaunch;
  std::vector<Fault> faults(focus_ == Focus::kMemory ? random.OneOf({0, 0, 1, 1, 2})
                                                     : random.OneOf({0, 0, 0, 1}));
  for (Fault& fault : faults) {
    fault = {random.OneIn(2) ? favourite
                             : random.OneOf({kLaunch, kLaunch, kPrepare, kAlloc, kAlloc, kThread,
                                             kDevice, kFile}),
             random.Between(1, random.OneOf({3, 12})), random.OneIn(2)};
  }
  return faults;
}

Case WorkloadMutator::Generate(uint64_t seed) const {
  Random random(seed);
  Case c{.valid = true,
         .runtime = DrawRuntime(random),
         .faults = DrawFaults(random),
         .schedule = DrawSchedule(random)};
  if (focus_ == Focus::kTraining || random.OneIn(kTrainingOneIn)) {
    AddTraining(c, random);
    if (focus_ == Focus::kTeardown && random.OneIn(kProcessOneIn)) AddProcess(c, random);
    return c;
  }
  ActionWeights weights = SwitchSomeOff(Weights(), random);
  const bool memory = focus_ == Focus::kMemory;
  for (int graphs = memory ? random.OneOf({0, 1, 2, 2, 3}) : random.OneOf({0, 1, 1, 1, 2});
       graphs > 0; --graphs)
    c.graphs[absl::StrCat("g", graphs)] = DrawWorkloadGraph(grammar_, max_nodes() / 2, random);
  const Step::Action graphless = memory ? kAlloc : kTask;
  if (c.graphs.empty()) weights = WeightsOf({{graphless, 16}}, weights);

  Script script(c, grammar_, max_nodes(), random);
  script.Append(WeightsOf({{c.graphs.empty() ? graphless : kCompile, 1}}), memory ? 2 : 1);
  script.Append(weights,
                static_cast<int>(random.Between(3, memory && c.graphs.empty() ? 40 : max_steps())));
  if (focus_ == Focus::kTeardown && random.OneIn(2)) script.DropEverything();
  c.threads = script.Threads();
  if (focus_ == Focus::kTeardown && random.OneIn(kProcessOneIn)) AddProcess(c, random);
  return c;
}

// Other edits keep a case's graphs, so few kinds of kernel would ever be prepared or launched side
// by side.
Case WorkloadMutator::GenerateRacingKernels(Random& random) const {
  Case c{.valid = true,
         .runtime = DrawRuntime(random),
         .faults = DrawFaults(random),
         .schedule = DrawSchedule(random)};
  const bool only_compiles = random.OneIn(2);
  // The threading target keeps its runs short, to try more schedules.
  const int layers = only_compiles && focus_ != Focus::kThreading ? 10 : 3;
  c.graphs.emplace(kRacingGraph, focus_ == Focus::kMemory && !random.OneIn(4)
                                     ? DrawLatticeGraph(grammar_, 16, random)
                                     : DrawLayerGraph(grammar_, layers, random));
  c.threads.assign(2, {{.action = kCompile, .graph = kRacingGraph}});
  if (only_compiles) return c;
  c.threads = {
      {{.action = kCompile, .graph = kRacingGraph, .as = "s"}, {.on = {HandleKind::kSession, "s"}}},
      {{.on = {HandleKind::kSession, "s"}, .seed = 1}}};
  return c;
}

void WorkloadMutator::AddProcess(Case& c, Random& random) const {
  using enum CaseProcess::Library;
  using enum CaseProcess::Handles;
  c.process = {random.OneOf({kLinked, kLinked, kLinked, kLoaded, kUnloaded}),
               random.OneOf({kLocal, kLocal, kStatic, kEarlyStatic})};
  if (c.process->library != kUnloaded && random.OneIn(5)) c.process->handles = kLeaked;
  Script script(c, grammar_, max_nodes(), random);
  script.Append(WeightsOf({{kSubmit, 3}, {kEager, 1}, {kTask, 1}, {kSave, 2}}), random.Index(4));
  const bool forks = random.OneIn(4);
  if (forks) script.Insert(WeightsOf({{kFork, 1000}}, Weights(c)));
  if (random.OneIn(3)) script.Insert(WeightsOf({{kExit, 2}, {kTask, 1}}));
  c.threads = script.Threads();
  c.EditEachRuntime([&, main_device = c.runtime.device](CaseRuntime& runtime) {
    // The first use of a device calls dlopen, which no task may do while dlclose waits for it.
    if (c.process->library == kUnloaded && runtime.device != Device::kCpu)
      runtime.device = main_device;
    // A child of a process that has used CUDA cannot use it at all.
    if (forks && runtime.device == Device::kCuda) runtime.device = Device::kSimGpu;
  });
}

Case WorkloadMutator::Mutate(const Case& parent, const ScheduleRecord& record,
                             uint64_t seed) const {
  Random random(seed);
  if (focus_ != Focus::kTraining && random.OneIn(kRacingKernelsOneIn))
    return GenerateRacingKernels(random);
  // Edits follow one another, so racing kernels would take most of the time if they lasted as long.
  const int lifetime = parent.graphs.contains(kRacingGraph) ? 3 : 12;
  if (!parent.valid || !parent.schedule || parent.process || random.OneIn(lifetime))
    return Generate(random.Bits());
  Case c = parent;
  c.found.reset();
  if (focus_ == Focus::kTeardown && random.OneIn(kProcessOneIn)) {
    AddProcess(c, random);
    return c;
  }
  if (random.OneIn(2)) {
    c.schedule = MutateSchedule(*parent.schedule, record, random);
    return c;
  }
  c.schedule = DrawSchedule(random);
  if (random.OneIn(4)) {
    random.OneIn(2) ? void(c.runtime = DrawRuntime(random)) : void(c.faults = DrawFaults(random));
    return c;
  }
  Script script(c, grammar_, max_nodes(), random);
  if (random.OneIn(4)) {
    script.MoveOne();
  } else if (script.size() > static_cast<size_t>(random.Between(3, max_steps()))) {
    script.RemoveOne();
  } else {
    script.Insert(Weights(c));
  }
  c.threads = script.Threads();
  return c.threads.size() < (focus_ == Focus::kTraining ? 1 : 2) ? Generate(random.Bits()) : c;
}

}  // namespace temper
