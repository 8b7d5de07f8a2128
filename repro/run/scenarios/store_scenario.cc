// Takes a StoreScenarioStep. The values must be close to those of the textbook optimizers, and have
// the same bits as those of a second store, which gets each round's pushes in the workers' order.

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/testing/node_draft.h"
#include "repro/oracles/reference_optimizer.h"
#include "repro/oracles/test_data.h"
#include "repro/run/scenarios/scenario.h"
#include "repro/run/steps/scenarios.h"

namespace temper {
namespace {

class StoreScenario : Scenario {
 public:
  StoreScenario(const StepContext& context, const StoreScenarioStep& step)
      : Scenario(context), step_(step), workers_(static_cast<int>(step.workers)) {}

  HandleOr Run() {
    using Self = StoreScenario;
    constexpr std::array kTake = {&Self::Push,    &Self::Round, &Self::Pull,
                                  &Self::BadCall, &Self::Race,  &Self::Finalize};
    static_assert(kTake.size() == StoreScenarioStep::kActions.size());
    ABSL_RETURN_IF_ERROR(Optimizer::Create(step_.optimizer).status());
    for (int64_t number = random_.Between(1, 3); number > 0; --number) {
      const std::string name = absl::StrCat("p", number);
      const Dims dims =
          random_.OneOf<Dims>({{}, {1}, {5}, {4, 3}, {4, 3}, {3, 2, 2}, {2, 19}, {2, 0}});
      initial_[name] = DrawTensor(random_.OneOf({DType::kFloat32, DType::kFloat64}), dims);
      reference_.try_emplace(name, step_.optimizer, initial_[name]);
    }
    store_ = Create();
    ordered_ = Create();
    if (store_ == nullptr) return nullptr;
    HandleOr result = Play(step_.actions, StoreScenarioStep::kActions,
                           [&](size_t action) { (this->*kTake[action])(); });
    if (!stopped()) PullRows({});
    for (const auto& [values, copy] : pulled_)
      Expect(values == copy, "store: shared tensor", "a later round has changed a pulled value");
    return result;
  }

 private:
  static void Scribble(Tensor tensor) {
    std::ranges::fill(tensor.mutable_bytes(), std::byte{0x41});
  }

  std::shared_ptr<ParameterStore> Create() {
    const TensorMap given = Snapshot(initial_);
    const auto store = ParameterStore::Create(*runtime_, given, {step_.optimizer, workers_});
    for (const auto& [name, tensor] : given) Scribble(tensor);
    return Succeeded(store.status(), "store") ? *store : nullptr;
  }

  Dims DrawRows(const Tensor& parameter) {
    Dims rows(random_.Index(5));
    for (int64_t& row : rows) row = random_.Between(-parameter.dims()[0], parameter.dims()[0] - 1);
    return rows;
  }
  Tensor RowTensor(const Dims& rows) {
    return IndexTensor(rows, random_.OneOf({DType::kInt32, DType::kInt64}));
  }

  // The first parameter's gradients are mostly sparse, so that whole rounds of them are.
  GradientMap DrawGradients() {
    GradientMap gradients;
    for (const auto& [name, parameter] : initial_) {
      if (random_.OneIn(5)) continue;
      Dims dims = parameter.dims();
      Gradient& gradient = gradients[name];
      if (!dims.empty() && !random_.OneIn(name == "p1" ? 8 : 2)) {
        gradient.rows = RowTensor(DrawRows(parameter));
        dims[0] = gradient.rows.elements();
      }
      gradient.values = DrawTensor(parameter.dtype(), dims);
    }
    return gradients;
  }

  // The store must copy what it is given, so this spoils its own copy afterwards.
  static absl::StatusOr<int64_t> PushCopy(ParameterStore& store, int worker,
                                          GradientMap gradients) {
    for (auto& [name, gradient] : gradients)
      gradient = {gradient.values.Clone().value(), gradient.rows.Clone().value()};
    absl::StatusOr<int64_t> round = store.Push(worker, gradients);
    for (const auto& [name, gradient] : gradients) {
      Scribble(gradient.values);
      Scribble(gradient.rows);
    }
    return round;
  }

  void Record(int worker, GradientMap gradients, const absl::StatusOr<int64_t>& round) {
    if (is_finalized_)
      return ExpectRefusal(round.status(), "a push to a finalized store",
                           absl::StatusCode::kFailedPrecondition, reasons::kClosed);
    if (!Succeeded(round.status(), "push")) return;
    Expect(*round == rounds_ + 1, "store: wrong round",
           absl::StrCat("a push counts in round ", *round, "; expected ", rounds_ + 1));
    pushed_[worker] = std::move(gradients);
    if (std::ssize(pushed_) < workers_) return;
    ++rounds_;
    ByName<std::vector<Gradient>> parts;
    for (const auto& [pusher, all] : std::exchange(pushed_, {})) {
      for (const auto& [name, gradient] : all) parts[name].push_back(gradient);
      if (ordered_ != nullptr && !Succeeded(ordered_->Push(pusher, all).status(), "push"))
        ordered_ = nullptr;
    }
    for (const auto& [name, list] : parts) reference_.at(name).Update(list, workers_, rounds_);
  }

  std::vector<int> WaitingWorkers() const {
    std::vector<int> workers;
    for (int worker = 0; worker < workers_; ++worker) {
      if (!pushed_.contains(worker)) workers.push_back(worker);
    }
    return workers;
  }

  void Push() {
    const std::vector<int> workers = WaitingWorkers();
    const int worker = random_.Pick(workers);
    const GradientMap gradients = DrawGradients();
    Record(worker, gradients, PushCopy(*store_, worker, gradients));
  }

  void Round() {
    for (size_t left = WaitingWorkers().size(); left > 0; --left) Push();
    PullRows({});
  }

  void CheckPulled(const Pulled& pulled, const ByName<Dims>& rows) {
    if (!Expect(pulled.round == rounds_, "store: wrong round",
                absl::StrCat("a pull gave round ", pulled.round, "; expected ", rounds_)))
      return;
    Expect(pulled.values.size() == (rows.empty() ? initial_.size() : rows.size()),
           "store: wrong parameters", "a pull gave other parameters than were asked for");
    for (const auto& [name, value] : pulled.values) {
      // A wrong update moves a weight by about the learning rate. Rounding moves it far less.
      const double share = value.dtype() == DType::kFloat32 ? 1e-5 : 1e-12;
      const Closeness closeness = {
          share, 200 * share * step_.optimizer.learning_rate * static_cast<double>(rounds_)};
      const auto listed = rows.contains(name) ? std::optional(rows.at(name)) : std::nullopt;
      if (const auto difference =
              FindDifference(reference_.at(name).Value(listed), value, closeness))
        Report(Finding{absl::StrCat("wrong-update: ", step_.optimizer.name()),
                       absl::StrCat("'", name, "' after round ", rounds_, ": ", *difference)});
    }
    pulled_.emplace_back(pulled.values, Snapshot(pulled.values));
  }

  void PullRows(const ByName<Dims>& rows) {
    TensorMap indices;
    for (const auto& [name, listed] : rows) indices[name] = RowTensor(listed);
    const absl::Duration timeout = random_.OneOf({absl::ZeroDuration(), absl::InfiniteDuration()});
    const auto pulled = store_->Pull(random_.Between(0, rounds_), indices, timeout);
    if (!Succeeded(pulled.status(), "pull")) return;
    CheckPulled(*pulled, rows);
    if (ordered_ == nullptr) return;
    if (const auto other = ordered_->Pull(0, indices); Succeeded(other.status(), "pull"))
      Expect(other->values == pulled->values, "store: order matters",
             "the same pushes in another order give other bits");
  }

  void Pull() {
    ByName<Dims> rows;
    for (const auto& [name, parameter] : initial_) {
      if (parameter.type().rank() > 0 && !random_.OneIn(3)) rows[name] = DrawRows(parameter);
    }
    PullRows(rows);
  }

  // Later rounds show that the refused call has changed nothing.
  void BadCall() {
    if (is_finalized_) return;
    const auto& [name, parameter] = *std::next(initial_.begin(), random_.Index(initial_.size()));
    GradientMap gradients = DrawGradients();
    int worker = WaitingWorkers().back();
    Dims dims = parameter.dims();
    const int64_t size = dims.empty() ? 0 : std::exchange(dims[0], 1);
    const Tensor outside = RowTensor({random_.OneOf({size, -size - 1})});
    switch (random_.Index(8)) {
      case 0:
        return ExpectRefusal(
            store_->Pull(rounds_ + 1, {}, absl::Microseconds(random_.Index(2))).status(),
            "a pull of an open round", absl::StatusCode::kDeadlineExceeded);
      case 1:
        return ExpectRefusal(store_->Pull(0, {{name, outside}}).status(), "a row out of range");
      case 2:
        return ExpectRefusal(
            ParameterStore::Create(
                *runtime_,
                {{"p", DrawTensor(random_.OneOf({DType::kFloat16, DType::kBFloat16, DType::kInt32}),
                                  {2})}},
                {})
                .status(),
            "a parameter that cannot be trained", absl::StatusCode::kUnimplemented);
      case 3:
        if (pushed_.empty()) return;
        return ExpectRefusal(store_->Push(pushed_.begin()->first, gradients).status(),
                             "a second push in a round", absl::StatusCode::kFailedPrecondition,
                             reasons::kAlreadyPushed);
      case 4:
        worker = random_.OneOf({-1, workers_});
        break;
      case 5:
        gradients["unknown"] = {parameter};
        break;
      case 6:
        gradients[name] = {
            DrawTensor(parameter.dtype() == DType::kFloat32 ? DType::kFloat64 : DType::kFloat32,
                       parameter.dims())};
        break;
      default:
        gradients[name] = {DrawTensor(parameter.dtype(), dims), outside};
    }
    ExpectRefusal(store_->Push(worker, gradients).status(), "a bad push");
  }

  // The remaining workers push at once, and each then waits for the round without a timeout.
  void Race() {
    if (is_finalized_) return;
    struct Worker {
      int number;
      GradientMap gradients;
      absl::StatusOr<int64_t> round = absl::UnknownError("");
      absl::StatusOr<Pulled> pulled = absl::UnknownError("");
    };
    std::vector<Worker> workers;
    for (const int number : WaitingWorkers()) workers.push_back({number, DrawGradients()});
    std::vector<std::unique_ptr<Thread>> threads;
    threads.reserve(workers.size());
    for (Worker& worker : workers) {
      threads.push_back(Spawn([&] {
        worker.round = PushCopy(*store_, worker.number, worker.gradients);
        worker.round.ok() ? void(worker.pulled = store_->Pull(*worker.round)) : store_->Finalize();
      }));
    }
    threads.clear();
    // A worker that gives up finalizes the store, and the others then fail for that reason.
    for (const Worker& worker : workers) {
      if (worker.round.ok() || HasReason(worker.round.status(), reasons::kClosed)) continue;
      Succeeded(worker.round.status(), "push");
      is_finalized_ = true;
    }
    if (is_finalized_) return;
    for (const Worker& worker : workers) Record(worker.number, worker.gradients, worker.round);
    for (const Worker& worker : workers) {
      if (Succeeded(worker.pulled.status(), "pull")) CheckPulled(*worker.pulled, {});
    }
  }

  void Finalize() {
    std::array<absl::Status, 2> pulls;
    std::vector<std::unique_ptr<Thread>> threads;
    threads.reserve(pulls.size());
    for (absl::Status& status : pulls)
      threads.push_back(Spawn([&] { status = store_->Pull(rounds_ + 1).status(); }));
    Pull();
    store_->Finalize();
    threads.clear();
    is_finalized_ = true;
    for (const absl::Status& status : pulls)
      ExpectRefusal(status, "a pull of a round that never ends",
                    absl::StatusCode::kFailedPrecondition, reasons::kClosed);
  }

  const StoreScenarioStep& step_;
  const int workers_;
  TensorMap initial_;
  std::shared_ptr<ParameterStore> store_;
  std::shared_ptr<ParameterStore> ordered_;  // Null once a push to it has failed.
  ByName<ReferenceOptimizer> reference_;
  std::map<int, GradientMap> pushed_;  // In the open round.
  int64_t rounds_ = 0;
  bool is_finalized_ = false;
  std::vector<std::pair<TensorMap, TensorMap>> pulled_;  // Each with a copy from that time.
};

}  // namespace

HandleOr Take(const StepContext& context, const StoreScenarioStep& step) {
  return StoreScenario(context, step).Run();
}

}  // namespace temper
