#include "fuzz/generator/workload/workload_mutator.h"

#include <algorithm>
#include <utility>

#include "fuzz/generator/mixed/mixed_cases.h"
#include "fuzz/generator/training/scenario_cases.h"
#include "fuzz/generator/workload/meetings.h"
#include "fuzz/generator/workload/nested_callbacks.h"
#include "fuzz/generator/workload/object_races.h"
#include "fuzz/generator/workload/resumed_training.h"
#include "fuzz/generator/workload/schedule_mutator.h"
#include "fuzz/generator/workload/script.h"
#include "fuzz/generator/workload/steps/runtimes.h"
#include "fuzz/generator/workload/steps/training.h"
#include "fuzz/generator/workload/workload_graphs.h"
#include "kernels/testing/custom.h"
#include "sanitizers/seams/real_threads.h"

namespace temper {
namespace {

// A child process costs as much as thirty other cases, so few cases get one.
constexpr int kProcessOneIn = 50;
constexpr int kNestedProcessOneIn = 12;
constexpr int kCustomProcessOneIn = 10;
constexpr int kColdKernelsOneIn = 150;
constexpr int kTrainingOneIn = 4;
constexpr int kRacingKernelsOneIn = 10;
constexpr int kSessionScenarioOneIn = 12;
constexpr int kRealThreadsOneIn = 10;
constexpr const char* kRacingGraph = "layers";
// Edits keep the title, by which Mutate knows the descendants of such a case.
constexpr std::string_view kRacingTitle = "Two threads use the same kernels";
// No edit but that of the schedule knows sequences, optionals and strings.
constexpr std::string_view kMixedTitle = "Two threads run a mixed graph";

// Each case leaves some kinds of step out, so that the others meet more often.
StepWeights SwitchSomeOff(StepWeights weights, Random& random) {
  for (const StepWeight& off : {Weight<EagerStep>(0), Weight<TaskStep>(0), Weight<JobStep>(0),
                                Weight<UploadStep>(0), Weight<CloseGroupStep>(0)}) {
    if (random.OneIn(2)) weights = weights.With({off});
  }
  if (random.OneIn(2)) weights = weights.With({Weight<StallStep>(0), Weight<SettleStep>(0)});
  for (const StepWeight& off :
       {Weight<AllocStep>(0), Weight<RunStep>(0), Weight<SubmitStep>(0), Weight<CancelStep>(0),
        Weight<CloseStep>(0), Weight<DropStep>(0), Weight<CreateStep>(0)}) {
    if (random.OneIn(4)) weights = weights.With({off});
  }
  return weights;
}

// Sets a budget between the size of a few tensors and that of a few graphs, either in bytes or as a
// fraction of a small device.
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
      catalog_{GeneratorsUnderTest(), runtime_->environment()} {}

StepWeights WorkloadMutator::Weights() const {
  const StepWeights work = {
      Weight<CompileStep>(2),    Weight<RunStep>(10),    Weight<SubmitStep>(12),
      Weight<WaitStep>(8),       Weight<CancelStep>(3),  Weight<EagerStep>(5),
      Weight<ReadStep>(6),       Weight<TaskStep>(12),   Weight<ThreadStep>(1),
      Weight<CloseStep>(1),      Weight<DropStep>(1),    Weight<JobStep>(6),
      Weight<CloseGroupStep>(1), Weight<CreateStep>(1),  Weight<StallStep>(1),
      Weight<SettleStep>(2),     Weight<InspectStep>(2), Weight<TrimStep>(1),
      Weight<UploadStep>(2),     Weight<UpdateStep>(5),  Weight<FillShapeStep>(5),
      Weight<SnapshotStep>(2),   Weight<FetchStep>(2),   Weight<InKernelStep>(1)};
  if (focus_ == Focus::kThreading) return work;
  if (focus_ == Focus::kMemory)
    return work.With({Weight<CompileStep>(5), Weight<AllocStep>(16), Weight<TrimStep>(2),
                      Weight<DropStep>(10), Weight<TaskStep>(1), Weight<EagerStep>(2),
                      Weight<JobStep>(0), Weight<CloseGroupStep>(0), Weight<UploadStep>(0)});
  return work.With(
      {Weight<CloseStep>(8), Weight<DropStep>(12), Weight<CreateStep>(3), Weight<WaitStep>(4)});
}

StepWeights WorkloadMutator::TrainingWeights() const {
  const StepWeights training = Weights().With(
      {Weight<TrainerStep>(1), Weight<QueueStep>(1), Weight<StoreStep>(1), Weight<TrainStep>(12),
       Weight<SaveStep>(8), Weight<PullBatchStep>(12), Weight<PullParametersStep>(12),
       Weight<ResetStep>(3), Weight<PushStep>(20), Weight<CompileStep>(0), Weight<EagerStep>(0),
       Weight<TaskStep>(2), Weight<AllocStep>(0), Weight<JobStep>(1), Weight<CloseGroupStep>(0),
       Weight<UploadStep>(0)});
  return focus_ == Focus::kTeardown ? training
                                    : training.With({Weight<CloseStep>(3), Weight<DropStep>(2)});
}

StepWeights WorkloadMutator::WeightsFor(const Case& c) const {
  return TrainedGraphOf(c).empty() ? Weights() : TrainingWeights();
}

// A case starts with a store, a queue, or a trainer and a queue, so that its few steps meet on the
// same objects.
void WorkloadMutator::AddTraining(Case& c, Random& random) const {
  c.graphs.emplace(kTrainableGraph, DrawTrainableGraph(catalog_, random));
  const int start = random.Index(4);
  const bool overlaps = start == 3 && random.OneIn(2);
  const bool resumes = focus_ == Focus::kTraining && start > 0 && !overlaps;
  if (resumes) c.threads = {DrawResumedTraining(c.runtime, random)};
  if (overlaps) {
    c.threads = {DrawOverlappingSaves(random)};
    c.runtime.engine = Placement::kPooled;
    c.runtime.workers = random.Between(2, 3);
    // Whichever save comes first may fail, and the others must not rely on it.
    if (random.OneIn(2)) c.faults = {{Fault::At::kFile, random.Between(1, 8), false}};
  }
  Script script(c, catalog_, max_nodes(), random);
  if (resumes || overlaps) {
    for (int extra = random.Index(4); extra > 0; --extra) script.Insert(TrainingWeights());
  } else {
    if (start >= 2) script.Append({Weight<TrainerStep>(1)}, 1);
    script.Append({start == 0 ? Weight<StoreStep>(1) : Weight<QueueStep>(1)}, 1);
    script.Append(TrainingWeights(), static_cast<int>(random.Between(3, max_steps())));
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
  const Fault::At favorite = focus_ == Focus::kMemory     ? kAlloc
                             : focus_ == Focus::kTraining ? kFile
                                                          : kLaunch;
  std::vector<Fault> faults(focus_ == Focus::kMemory ? random.OneOf({0, 0, 1, 1, 2})
                                                     : random.OneOf({0, 0, 0, 1}));
  for (Fault& fault : faults) {
    fault = {random.OneIn(2) ? favorite
                             : random.OneOf({kLaunch, kLaunch, kPrepare, kAlloc, kAlloc, kThread,
                                             kDevice, kFile}),
             random.Between(1, random.OneOf({3, 12})), random.OneIn(2)};
  }
  return faults;
}

Case WorkloadMutator::Generate(uint64_t seed) const {
  Random random(seed);
  if (focus_ != Focus::kTraining && random.OneIn(kSessionScenarioOneIn))
    return GenerateSessionScenario(random);
  if (focus_ != Focus::kTraining && random.OneIn(focus_ == Focus::kMemory ? 10 : 4))
    return GenerateMeeting(random);
  Case c{.expect = Expectation::kValid,
         .runtime = DrawRuntime(random),
         .faults = DrawFaults(random),
         .schedule = DrawSchedule(random)};
  if (focus_ == Focus::kTraining || random.OneIn(kTrainingOneIn)) {
    AddTraining(c, random);
    if (focus_ == Focus::kTeardown && random.OneIn(kProcessOneIn)) AddProcess(c, random);
    return c;
  }
  StepWeights weights = SwitchSomeOff(Weights(), random);
  const bool memory = focus_ == Focus::kMemory;
  for (int graphs = memory ? random.OneOf({0, 1, 2, 2, 3}) : random.OneOf({0, 1, 1, 1, 2});
       graphs > 0; --graphs)
    c.graphs[absl::StrCat("g", graphs)] = DrawWorkloadGraph(catalog_, max_nodes() / 2, random);
  const StepWeight graphless = memory ? Weight<AllocStep>(16) : Weight<TaskStep>(16);
  if (c.graphs.empty()) weights = weights.With({graphless});

  Script script(c, catalog_, max_nodes(), random);
  script.Append({c.graphs.empty() ? graphless : Weight<CompileStep>(1)}, memory ? 2 : 1);
  script.Append(weights,
                static_cast<int>(random.Between(3, memory && c.graphs.empty() ? 40 : max_steps())));
  if (focus_ == Focus::kTeardown && random.OneIn(2)) script.DropEverything();
  c.threads = script.Threads();
  if (focus_ == Focus::kTeardown && random.OneIn(kProcessOneIn)) AddProcess(c, random);
  return c;
}

// Two threads compile, or run, the same new graph. Other edits keep a case's graphs, so without
// this few kinds of kernel would ever be prepared or launched side by side.
Case WorkloadMutator::GenerateRacingKernels(Random& random) const {
  Case c{.title = std::string(kRacingTitle),
         .expect = Expectation::kValid,
         .runtime = DrawRuntime(random),
         .faults = DrawFaults(random),
         .schedule = DrawSchedule(random)};
  // In a process of its own, the kernels find their statics unused.
  if (focus_ == Focus::kThreading && random.OneIn(kColdKernelsOneIn)) c.process.emplace();
  const bool only_compiles = random.OneIn(2);
  // The threading target keeps its runs short, to try more schedules.
  const int layers = only_compiles && focus_ != Focus::kThreading ? 10 : 3;
  c.graphs.emplace(kRacingGraph, focus_ == Focus::kMemory && !random.OneIn(4)
                                     ? DrawLatticeGraph(catalog_, 16, random)
                                     : DrawLayerGraph(catalog_, layers, random));
  c.threads.assign(2, {CompileStep{.graph = kRacingGraph}});
  if (only_compiles) return c;
  c.threads = {{CompileStep{.graph = kRacingGraph, .as = "s"}, RunStep{.session = "s"}},
               {RunStep{.session = "s", .seed = 1}}};
  return c;
}

// Only the scenario of a state uses the case's own runtime, and so meets its faults and its close.
Case WorkloadMutator::GenerateSessionScenario(Random& random) const {
  Case c{.expect = Expectation::kValid,
         .runtime = DrawRuntime(random),
         .schedule = DrawSchedule(random)};
  const bool memory = focus_ == Focus::kMemory;
  const Step step =
      StepDrawer(c, catalog_, random, 1)
          .DrawStep({Weight<StateScenarioStep>(6), Weight<CompletionScenarioStep>(memory ? 0 : 6),
                     Weight<ReuseScenarioStep>(memory ? 6 : 1)})
          .value();
  c.threads = {{step}, {SettleStep()}};
  if (!step.Is<StateScenarioStep>()) return c;
  c.faults = DrawFaults(random);
  // A scenario is long, so its fault may come late.
  for (Fault& fault : c.faults) fault.nth *= random.Between(1, 6);
  if (random.OneIn(focus_ == Focus::kTeardown ? 3 : 12))
    c.threads[1] = {CloseStep{.drain = random.OneIn(2)}};
  return c;
}

Case WorkloadMutator::GenerateMeeting(Random& random) const {
  Case c{.expect = Expectation::kValid,
         .runtime = DrawRuntime(random),
         .faults = DrawFaults(random),
         .schedule = DrawSchedule(random)};
  if (c.runtime.engine == Placement::kInline && random.OneIn(2))
    c.runtime.engine = Placement::kPooled;
  const bool ends = focus_ == Focus::kTeardown;
  DrawMeeting(c, catalog_,
              Weights().With({Weight<CancelStep>(ends ? 8 : 16), Weight<CloseStep>(ends ? 30 : 10),
                              Weight<CloseGroupStep>(3), Weight<WaitStep>(10),
                              Weight<InspectStep>(4), Weight<RunStep>(3), Weight<SubmitStep>(4),
                              Weight<TaskStep>(5), Weight<JobStep>(3), Weight<UpdateStep>(12)}),
              random);
  if (ends && random.OneIn(kProcessOneIn)) AddProcess(c, random);
  return c;
}

std::optional<Case> WorkloadMutator::SometimesGenerateCustomWork(Random& random) const {
  if (custom_generators_.empty() || focus_ == Focus::kTraining ||
      !random.OneIn(focus_ == Focus::kMemory ? 8 : 2))
    return std::nullopt;
  Case c{.expect = Expectation::kValid,
         .runtime = DrawRuntime(random),
         .faults = DrawFaults(random),
         .schedule = DrawSchedule(random)};
  CustomWork work = CustomWork::kOverlapping;
  if (focus_ != Focus::kMemory && random.OneIn(kCustomProcessOneIn))
    work = focus_ == Focus::kTeardown && !random.OneIn(4) ? CustomWork::kExit : CustomWork::kCold;
  DrawCustomKernelWork(c, work, custom_generators_, catalog_, random);
  return c;
}

std::optional<Case> WorkloadMutator::SometimesGenerateRarity(Random& random) const {
  if (focus_ != Focus::kThreading && focus_ != Focus::kTeardown) return std::nullopt;
  const bool ends = focus_ == Focus::kTeardown;
  int percentile = random.Index(100);
  const auto has_share = [&](int percent) { return (percentile -= percent) < 0; };
  if (has_share(ends ? 69 : 68)) return std::nullopt;
  if (has_share(2)) {
    Case c = DrawScenarioCase(catalog_, random);
    if (c.threads.size() < 2) c.threads.push_back({SettleStep()});
    return c;
  }

  Case c{.expect = Expectation::kValid,
         .runtime = DrawRuntime(random),
         .faults = DrawFaults(random),
         .schedule = DrawSchedule(random)};
  if (has_share(2)) {
    c.title = kMixedTitle;
    DrawMixedWorkload(c, catalog_, random);
  } else if (has_share(ends ? 0 : 5)) {
    c.title = kRacingTitle;
    DrawDividedLoops(c, catalog_, random);
  } else if (has_share(ends ? 15 : 18)) {
    if (random.OneIn(8)) TightenBudget(c.runtime, random);
    DrawObjectRace(c, catalog_, ends ? 10 : 3, random);
    if (ends && random.OneIn(kProcessOneIn / 2)) AddProcess(c, random);
  } else {
    if (random.OneIn(3)) {
      c.graphs["g"] = DrawLatticeGraph(catalog_, 3, random);
      c.threads = {{CompileStep{.graph = "g", .as = "s"}}};
    }
    if (ends && random.OneIn(kNestedProcessOneIn)) {
      AddProcess(c, random, /*nests=*/true);
    } else {
      Script script(c, catalog_, max_nodes(), random);
      AddNestedCallbacks(script, Weights(), NestedEnding::kNone, random);
      c.threads = script.Threads();
    }
  }
  return c;
}

void WorkloadMutator::SometimesUseRealThreads(Case& c, uint64_t seed) {
  Random random(~seed);
  if (c.process || !random.OneIn(kRealThreadsOneIn)) return;
  c.schedule = {Schedule::Strategy::kFree, random.Between(0, 999'999)};
  // A deadlock is reported only when no timeout is left to come.
  c.EditEachStep([](Step& step) {
    auto* const timeout = step.Find<std::optional<int64_t>>(StepField::Role::kSetting);
    if (step.Is<WaitStep>() && *timeout && absl::Microseconds(**timeout) < kEndlessTimeout)
      *timeout = std::min<int64_t>(**timeout, 400);
  });
}

void WorkloadMutator::AddProcess(Case& c, Random& random, bool nests) const {
  using enum CaseProcess::Library;
  using enum CaseProcess::Handles;
  c.process = {random.OneOf({kLinked, kLinked, kLinked, kLoaded, kUnloaded}),
               random.OneOf({kLocal, kLocal, kStatic, kEarlyStatic})};
  if (c.process->library != kUnloaded && random.OneIn(5)) c.process->handles = kLeaked;
  nests = nests || random.OneIn(3);
  // Nested callbacks need runtimes that still work.
  for (Steps& steps : c.threads)
    std::erase_if(steps, [&](const Step& step) {
      return nests && (step.Is<DropStep>() || step.Is<CloseStep>());
    });
  Script script(c, catalog_, max_nodes(), random);
  script.Append(
      {Weight<SubmitStep>(3), Weight<EagerStep>(1), Weight<TaskStep>(1), Weight<SaveStep>(2)},
      random.Index(4));
  const bool forks = random.OneIn(2);
  if (nests) {
    AddNestedCallbacks(script, WeightsFor(c), forks ? NestedEnding::kFork : NestedEnding::kExit,
                       random);
  } else if (forks) {
    script.Insert(WeightsFor(c).With({Weight<ForkStep>(1000)}));
  }
  if (!nests && random.OneIn(3))
    script.Insert({Weight<ExitStep>(3), Weight<TaskStep>(2), Weight<JobStep>(1)});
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
  if (std::optional<Case> custom = SometimesGenerateCustomWork(random)) return *std::move(custom);
  if (focus_ != Focus::kTraining && random.OneIn(kSessionScenarioOneIn))
    return GenerateSessionScenario(random);
  if (std::optional<Case> rarity = SometimesGenerateRarity(random)) return *std::move(rarity);
  if (focus_ != Focus::kTraining &&
      random.OneIn(focus_ == Focus::kTeardown ? 3 * kRacingKernelsOneIn : kRacingKernelsOneIn))
    return GenerateRacingKernels(random);
  if (focus_ != Focus::kTraining && random.OneIn(focus_ == Focus::kMemory ? 30 : 8))
    return GenerateMeeting(random);
  // The mean number of edits before a new case. Racing kernels are slow, and so get fewer.
  const int lifetime = parent.title == kRacingTitle ? 3 : 12;
  if (!parent.is_valid() || !parent.schedule || parent.process || parent.large ||
      parent.HasScenario() || random.OneIn(lifetime))
    return Generate(random.Bits());
  Case c = parent;
  c.found.reset();
  if (c.title == kMixedTitle) {
    c.schedule = MutateSchedule(*parent.schedule, record, random);
    return c;
  }
  if (focus_ == Focus::kTeardown && random.OneIn(kProcessOneIn)) {
    // On real threads, a child could inherit a lock that a library holds.
    if (c.schedule->strategy == Schedule::Strategy::kFree) c.schedule = DrawSchedule(random);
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
  Script script(c, catalog_, max_nodes(), random);
  if (random.OneIn(4)) {
    script.MoveOne();
  } else if (focus_ != Focus::kTraining && script.size() <= static_cast<size_t>(max_steps()) &&
             random.OneIn(6)) {
    script.RepeatOne();
  } else if (focus_ != Focus::kTraining && random.OneIn(6)) {
    script.NestOne();
  } else if (script.size() > static_cast<size_t>(random.Between(3, max_steps()))) {
    script.RemoveOne();
  } else {
    script.Insert(WeightsFor(c));
  }
  c.threads = script.Threads();
  return c.threads.size() < (focus_ == Focus::kTraining ? 1 : 2) ? Generate(random.Bits()) : c;
}

}  // namespace temper
