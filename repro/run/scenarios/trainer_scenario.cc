// Takes a TrainerScenarioStep, with the classes of repro/run/trainer/. Only the actions that need
// several of those are here.

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <utility>

#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "repro/run/steps/scenarios.h"
#include "repro/run/trainer/digest_action.h"
#include "repro/run/trainer/export_actions.h"
#include "repro/run/trainer/holdings_action.h"
#include "repro/run/trainer/lock_actions.h"
#include "repro/run/trainer/restore_actions.h"
#include "repro/run/trainer/save_actions.h"
#include "repro/run/trainer/step_actions.h"

namespace temper {
namespace {

class TrainerScenario {
 public:
  explicit TrainerScenario(TrainerUnderTest& subject) : subject_(subject) {}

  HandleOr Run(const TrainerScenarioStep& step) {
    const auto take = std::to_array<std::function<void()>>({
        [&] { steps_.TakeStep(); },
        [&] { steps_.Train(); },
        [&] { steps_.BadStep(); },
        [&] { restores_.KeepSnapshot(); },
        [&] { restores_.RestoreSnapshot(); },
        [&] { restores_.Jump(); },
        [&] { restores_.Mismatch(); },
        [&] { restores_.OtherModel(); },
        [&] { restores_.Unfreeze(); },
        [&] { saves_.Save(); },
        [&] { saves_.Load(); },
        [&] { Resume(); },
        [&] { Repeat(); },
        [&] { exports_.Export(); },
        [&] { locks_.LockMany(); },
        [&] { Race(); },
        [&] { steps_.NotFinite(); },
        [&] { CheckModelDigest(subject_); },
        [&] { saves_.SaveOften(); },
        [&] { locks_.MeetRival(); },
        [&] { CheckTrainerHoldings(subject_); },
    });
    static_assert(std::tuple_size_v<decltype(take)> == TrainerScenarioStep::kActions.size());
    HandleOr result = subject_.Play(step.actions, TrainerScenarioStep::kActions,
                                    [&](size_t action) { take[action](); });
    saves_.End();
    subject_.End();
    return result;
  }

 private:
  void Resume() {
    TrainerOptions options = subject_.options;
    if (subject_.random().OneIn(2)) options.optimizer.learning_rate /= 2;
    saves_.ResumeWith(std::move(options));
    if (!subject_.stopped()) steps_.TakeStep();
  }

  // A training step must give the same bits again, from the same state in this or a new trainer.
  void Repeat() {
    const Batch batch = subject_.DrawBatch();
    const Checkpoint before = subject_.state;
    const std::optional<double> loss = steps_.StepOn(batch);
    const Checkpoint after = subject_.state;
    if (!loss || !subject_.Restore(before)) return;
    if (subject_.random().OneIn(2)) saves_.ResumeWith(subject_.options);
    if (subject_.stopped() || subject_.state != before) return;
    const std::optional<double> again = steps_.StepOn(batch);
    if (again && subject_.ExpectNone(FindStateDifference(after, subject_.state),
                                     "differs-from-serial: training"))
      subject_.Expect(std::bit_cast<uint64_t>(*loss) == std::bit_cast<uint64_t>(*again),
                      "differs-from-serial: training",
                      "the same state and batch gave another loss");
  }

  // Another thread must see the state before a training step or the one after it, never a mixture.
  void Race() {
    const Checkpoint before = subject_.state;
    const int call = subject_.random().Index(3);
    const std::string name = saves_.DrawFileName();
    absl::StatusOr<Checkpoint> state;
    absl::StatusOr<Graph> exported;
    std::optional<Completion> saving;
    const int delay = subject_.random().Index(4);
    std::unique_ptr<Thread> thread = subject_.Spawn([&] {
      for (int turn = 0; turn < delay; ++turn) subject_.trainer->Progress().IgnoreError();
      if (call == 0) state = subject_.trainer->State();
      if (call == 1) exported = subject_.trainer->Export(subject_.model);
      if (call == 2) saving = subject_.trainer->Save(name);
    });
    steps_.TakeStep();
    thread = nullptr;
    if (subject_.stopped()) return;
    if (call == 0 && subject_.Succeeded(state.status(), "state"))
      subject_.Expect(*state == before || *state == subject_.state, "trainer: torn state",
                      "State saw half a step");
    if (call == 1 && subject_.Succeeded(exported.status(), "export"))
      subject_.Expect(exports_.HasWeightsOf(*exported, before) ||
                          exports_.HasWeightsOf(*exported, subject_.state),
                      "trainer: torn state", "Export saw half a step");
    if (call == 2) saves_.AwaitRacingSave(name, *saving, {before, subject_.state});
  }

  TrainerUnderTest& subject_;
  StepActions steps_{subject_};
  ExportActions exports_{subject_};
  RestoreActions restores_{subject_, steps_};
  SaveActions saves_{subject_};
  LockActions locks_{subject_, saves_};
};

// The scenario draws its examples by the fills of the inputs, so any index of a fill must fit.
absl::Status CheckLookUpsFit(const Graph& model, const CaseGraph& source) {
  constexpr int64_t kDraws = 256;
  for (const Node& node : model.nodes) {
    if (node.op != "Gather" || node.input(0) == kNoValue || node.input(1) == kNoValue) continue;
    const Value &table = model.values[node.inputs[0]], &indices = model.values[node.inputs[1]];
    const auto data = source.data.find(indices.name);
    const int64_t axis = NodeContext{node}.Int("axis"), rank = table.constant.type().rank();
    if (data == source.data.end() || data->second.constant || axis < -rank || axis >= rank)
      continue;
    const int64_t size = table.constant.dims()[axis < 0 ? axis + rank : axis];
    ABSL_ASSIGN_OR_RETURN(const Tensor drawn,
                          MakeFilled(SmallType(DType::kInt64, {kDraws}), data->second.fill));
    const auto [lowest, highest] = std::ranges::minmax(drawn.data<int64_t>());
    if (lowest < -size || highest >= size)
      return Invalid("the fill of '", indices.name, "' has indices that '", table.name, "' lacks");
  }
  return absl::OkStatus();
}

}  // namespace

HandleOr Take(const StepContext& context, const TrainerScenarioStep& step) {
  const CaseGraph& source = context.test_case().graphs.at(step.graph);
  ABSL_ASSIGN_OR_RETURN(Graph model, CaseData(context.test_case(), {}).WithWeights(source));
  const auto has_examples = [&](const Port& input) {
    const auto data = source.data.find(input.name);
    return data != source.data.end() && data->second.type.rank() > 0 &&
           !data->second.type.empty() && input.declared->dims;
  };
  if (model.inputs.empty() || !std::ranges::all_of(model.inputs, has_examples))
    return Invalid("the graph needs an input, and each input needs data with a first axis");
  ABSL_RETURN_IF_ERROR(CheckLookUpsFit(model, source));
  TrainerUnderTest subject(context, step, std::move(model));
  ABSL_RETURN_IF_ERROR(subject.Begin());
  return TrainerScenario(subject).Run(step);
}

}  // namespace temper
