#include "fuzz/generator/workload/meetings.h"

#include <utility>

#include "fuzz/generator/graph/rewiring.h"
#include "fuzz/generator/workload/steps/runtimes.h"

namespace temper {
namespace {

// Returns two to four short branches from one input, which can all be in kernels at once. One may
// fail, or be a loop. The shape may be open, so that the first run compiles.
CaseGraph DrawFanGraph(const OperatorCatalog& catalog, Random& random) {
  GraphEditor editor({{.name = "g", .opset = 22}}, catalog, random);
  const TensorType type = SmallType(DType::kFloat32, {2, 5});
  const ValueId x = editor.AddInput(type, false);
  std::vector<ValueId> ends;
  std::vector<const char*> first_ops = {"Relu", "Tanh", "Neg", "Abs"};
  random.Shuffle(first_ops);
  first_ops.resize(random.OneOf({1, 2, 2, 2, 3, 3, 4}));
  for (const char* op : first_ops) {
    ValueId end = editor.Append({.op = op, .inputs = {x}});
    for (int more = random.OneOf({0, 0, 1, 3}); more > 0; --more)
      end = editor.Append(
          {.op = "Sub", .inputs = {end, random.OneIn(2) ? x : editor.AddInput(type, true)}});
    ends.push_back(end);
  }
  if (ends.size() > 1 && random.OneIn(2))
    editor.Append({.op = "Mul", .inputs = {ends[0], ends[1]}});
  if (random.OneIn(4)) {
    const TensorType integers = SmallType(DType::kInt32, {3});
    const ValueId zeros = editor.AddInput(integers, false, FillRule::kZeros);
    editor.Append({.op = "Div", .inputs = {editor.AddInput(integers, false), zeros}});
  }
  if (random.OneIn(6)) {
    TryEdit(editor, [&](GraphEditor& copy) {
      return copy.Append(random.OneOf({"Loop", "Loop", "Scan", "If"}), x) != kNoValue;
    });
  } else if (random.OneIn(6)) {
    TryEdit(editor, ChangeDeclaration);
  }
  return editor.Finish();
}

// Thread 0 starts the work that does not block, and threads 1 and 2 take the steps that may.
class MeetingDrawer {
 public:
  MeetingDrawer(const Case& c, Script& script, Random& random)
      : case_(c), script_(script), random_(random) {}

  void StartRuns() {
    const bool stalls_compiling = random_.OneIn(8);
    if (stalls_compiling) script_.Add(1, StallStep{.prepare = true});
    Add(stalls_compiling ? 1 : 0, {Weight<CompileStep>(1)});
    // Any use of the session would wait for its name.
    if (stalls_compiling) return;
    Add(0, {Weight<StallStep>(1)});
    StartWork({Weight<SubmitStep>(5), Weight<RunStep>(2), Weight<TaskStep>(1)});
  }

  // A weight for closing groups is what puts tasks into groups.
  void StartTasks() {
    StartWork({Weight<TaskStep>(4), Weight<JobStep>(4), Weight<CloseGroupStep>(1)});
  }

  void StartEagerOperators() {
    for (int64_t count = random_.Between(1, 2); count > 0; --count) Add(0, {Weight<UploadStep>(1)});
    Add(0, {Weight<StallStep>(1)});
    StartWork({Weight<UpdateStep>(4), Weight<FillShapeStep>(6), Weight<SnapshotStep>(1),
               Weight<FetchStep>(1)});
  }

  void Act(const StepWeights& weights) {
    const size_t thread = random_.OneOf<size_t>({0, 0, 3});
    if (!random_.OneIn(8)) script_.Add(thread, SettleStep{.late = random_.OneIn(6)});
    if (random_.OneIn(3)) {
      StepDrawer drawer = script_.Drawer();
      TaskStep task{.stall = random_.OneIn(3), .on_release = random_.OneIn(5)};
      drawer.PickHandle(HandleKind::kRuntime, task.runtime);
      task.steps = drawer.DrawNested(weights);
      script_.Add(thread, std::move(task));
      return;
    }
    for (int64_t count = random_.Between(1, 3); count > 0; --count) Add(thread, weights);
  }

 private:
  void Add(size_t thread, const StepWeights& weights) {
    std::optional<Step> step = script_.Drawer().DrawStep(weights);
    if (!step) return;
    if (step->Is<WaitStep>() && random_.OneIn(2)) thread = random_.Between(1, 2);
    script_.Add(thread, *std::move(step));
  }

  void StartWork(const StepWeights& weights) {
    for (int64_t count = random_.OneOf({1, 1, 2, 2, 3, 4}); count > 0; --count) {
      std::optional<Step> step = script_.Drawer().DrawStep(weights);
      if (!step || step->Is<CloseGroupStep>()) continue;
      bool blocks = case_.runtime.engine == Placement::kInline || step->Is<RunStep>() ||
                    step->Is<FillShapeStep>();
      for (const StepField& entry : step->fields()) {
        if (entry.key == "stall") *entry.If<bool>() = !random_.OneIn(4);
        if (entry.key == "run" && *entry.If<bool>()) blocks = true;
      }
      script_.Add(blocks ? random_.Between(1, 2) : 0, *std::move(step));
      // Later work then finds this work under way.
      if (count > 1 && random_.OneIn(blocks ? 2 : 6)) script_.Add(0, SettleStep());
    }
  }

  const Case& case_;
  Script& script_;
  Random& random_;
};

}  // namespace

void DrawMeeting(Case& c, const OperatorCatalog& catalog, const StepWeights& weights,
                 Random& random) {
  const int work = random.Index(10);
  const bool runs = work < 4;
  const bool is_eager = work >= 8;
  if (runs) c.graphs["g"] = DrawFanGraph(catalog, random);
  Script script(c, catalog, /*max_nodes=*/0, random);
  MeetingDrawer meeting(c, script, random);
  if (runs) {
    meeting.StartRuns();
  } else if (is_eager) {
    meeting.StartEagerOperators();
  } else {
    meeting.StartTasks();
  }
  ByName<std::string> twins;
  if (random.OneIn(4)) {
    const std::string other = script.Drawer().NewName(HandleKind::kRuntime);
    twins = {{std::string(kMainRuntime), other}, {other, std::string(kMainRuntime)}};
    const size_t started = script.size();
    script.Add(3, CreateStep{random.OneIn(2) ? c.runtime : DrawWorkloadRuntime(random), other});
    if (!random.OneIn(3)) script.Mirror(0, started, twins);
  }
  StepWeights acts = weights.With(
      {Weight<CompileStep>(0), Weight<EagerStep>(0), Weight<ThreadStep>(0), Weight<CreateStep>(1)});
  if (!is_eager) acts = acts.With({Weight<UploadStep>(0)});
  for (int rounds = random.OneOf({1, 1, 2}); rounds > 0; --rounds) {
    const size_t first = script.size();
    meeting.Act(acts);
    ByName<std::string> none;
    if (random.OneIn(twins.empty() ? 4 : 2))
      script.Mirror(first, script.size(), random.OneIn(4) ? none : twins);
  }
  if (random.OneIn(4)) script.DropEverything();
  while (script.Threads().size() < 2) script.Add(random.Index(4), SettleStep());
  c.threads = script.Threads();
}

}  // namespace temper
