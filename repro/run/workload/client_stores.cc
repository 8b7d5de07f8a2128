// The steps that make and use parameter stores.

#include "absl/strings/match.h"

#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "repro/run/workload/client.h"

namespace temper {
namespace {

// A pull may be for a round that never ends.
constexpr int64_t kPullTimeoutUs = 1000;

// The parameters that a step with `rows` is about.
bool HasRows(const Tensor& parameter, const Dims& rows) {
  return parameter.type().rank() > 0 &&
         std::ranges::all_of(rows, [size = parameter.dims()[0]](int64_t row) {
           return -size <= row && row < size;
         });
}

absl::Status Accepted(SerialRunner& /*serial*/) { return absl::OkStatus(); }

}  // namespace

// Its parameters are the graph's weights.
Client::Defined Client::NewStore(const Step& step, const RuntimeHandle& runtime) {
  const CaseGraph& source = workload_.test_case().graphs.at(step.graph);
  ABSL_ASSIGN_OR_RETURN(const Graph graph, CaseData(workload_.test_case(), {}).WithWeights(source));
  TensorMap parameters;
  for (const Port& input : source.graph.inputs) {
    const Tensor weight = input.value != kNoValue ? graph.values[input.value].constant : Tensor();
    if (weight.present() && IsFloat(weight.dtype()) && SizeOf(weight.dtype()) >= sizeof(float))
      parameters[input.name] = weight;
  }
  auto store =
      ParameterStore::Create(*runtime.runtime, parameters,
                             {step.training.optimizer, static_cast<int>(step.training.workers)});
  if (!store.ok()) {
    SettleError(step, store.status(), *runtime.history, [&step](SerialRunner&) {
      return step.training.workers < 1 ? Invalid("no workers")
                                       : Optimizer::Create(step.training.optimizer).status();
    });
    return nullptr;
  }
  CheckStated(step, store.status(), *runtime.history);
  auto handle = std::make_shared<StoreHandle>();
  handle->history = std::make_shared<History>(runtime.history->settings, runtime.history);
  handle->store = *std::move(store);
  workload_.journal().UnderLock([&] {
    handle->record = &workload_.training().stores.emplace_back(step, Snapshot(parameters));
  });
  return handle;
}

absl::Status Client::Push(const Step& step, const StoreHandle& store) {
  StoreRecord& record = *store.record;
  const std::optional<Dims>& rows = step.training.rows;
  GradientMap gradients;
  for (int64_t seed = 0; const auto& [name, parameter] : record.initial) {
    if (!step.inputs.empty() || (rows && !HasRows(parameter, *rows))) continue;
    Dims dims = parameter.dims();
    if (rows) dims[0] = std::ssize(*rows);
    ABSL_ASSIGN_OR_RETURN(gradients[name].values,
                          MakeFilled(SmallType(parameter.dtype(), dims),
                                     {FillRule::kUniform, step.seed ^ (++seed << 32)}));
  }
  const std::optional<ByName<TensorMap>> results = ResultsFor(step);
  if (!results) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const TensorMap stated,
                        CaseData(workload_.test_case(), *results).Inputs(step, {}));
  for (const auto& [name, values] : Snapshot(stated)) gradients[name].values = values;
  for (auto& [name, gradient] : gradients) gradient.rows = rows ? IndexTensor(*rows) : Tensor();

  const bool was_closed(store.history->closed);
  const absl::StatusOr<int64_t> round =
      store.store->Push(static_cast<int>(step.training.worker), gradients);
  if (!round.ok() && absl::StrContains(round.status().message(), "pull that round first")) {
    CheckStated(step, round.status(), *store.history);
  } else if (!round.ok()) {
    const bool may_be_wrong =
        !stated.empty() || step.training.worker >= record.step.training.workers;
    SettleError(step, round.status(), *store.history, [may_be_wrong](SerialRunner&) {
      return may_be_wrong ? Invalid("") : absl::OkStatus();
    });
  }
  if (!round.ok()) return absl::OkStatus();
  CheckStated(step, round.status(), *store.history);
  if (was_closed) Report(Finding{"use-after-close", "a finalised store took a push"});
  bool is_first = false;
  workload_.journal().UnderLock([&] {
    is_first = record.pushes[*round].emplace(step.training.worker, std::move(gradients)).second;
  });
  if (!is_first)
    Report(Finding{"store: early round", absl::StrCat("a worker pushed twice in round ", *round)});
  return absl::OkStatus();
}

absl::Status Client::PullParameters(const Step& step, const StoreHandle& store) {
  StoreRecord& record = *store.record;
  const int64_t round = step.training.round;
  TensorMap rows;
  for (const auto& [name, parameter] : record.initial) {
    if (step.training.rows && HasRows(parameter, *step.training.rows))
      rows[name] = IndexTensor(*step.training.rows);
  }
  const std::optional<ByName<TensorMap>> results = ResultsFor(step);
  if (!results || (step.training.rows && rows.empty())) return absl::OkStatus();
  bool has_ended = false;
  workload_.journal().UnderLock([&] {
    has_ended = round == 0 || (record.pushes.contains(round) &&
                               std::ssize(record.pushes[round]) == record.step.training.workers);
  });
  const absl::StatusOr<Pulled> pulled =
      store.store->Pull(round, rows, absl::Microseconds(step.timeout_us.value_or(kPullTimeoutUs)));
  if (absl::IsDeadlineExceeded(pulled.status()) && !has_ended) return absl::OkStatus();
  if (!pulled.ok()) {
    SettleError(step, pulled.status(), *store.history, Accepted);
    return absl::OkStatus();
  }
  CheckStated(step, pulled.status(), *store.history);
  if (pulled->round < round)
    Report(Finding{"store: early round",
                   absl::StrCat("a pull of round ", round, " gave round ", pulled->round)});
  TensorMap seen = Snapshot(pulled->values);
  workload_.journal().UnderLock([&] {
    record.pulls.emplace(pulled->round, std::pair<const Step&, TensorMap>(step, std::move(seen)));
  });
  ABSL_ASSIGN_OR_RETURN(const TensorMap expected,
                        CaseData(workload_.test_case(), *results).Expected(step));
  for (const auto& [name, value] : expected) {
    if (!pulled->values.contains(name)) return Invalid("'", name, "' was not pulled");
  }
  NoteStep(step, StepEvent::kOutputsCompared);
  Report(CheckExpected(expected, pulled->values));
  return absl::OkStatus();
}

}  // namespace temper
