// Takes a StateScenarioStep. The plain model is a session without state, on the reference kernels
// and a runtime of its own, that is fed its own outputs.

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/testing/node_draft.h"
#include "repro/oracles/tolerance.h"
#include "repro/run/fresh_comparison.h"
#include "repro/run/scenarios/decoder_model.h"
#include "repro/run/scenarios/event_count.h"
#include "repro/run/scenarios/gpu_places.h"
#include "repro/run/scenarios/measured_runtime.h"
#include "repro/run/scenarios/scenario.h"
#include "repro/run/steps/runtimes.h"
#include "repro/run/steps/scenarios.h"

namespace temper {
namespace {

class StateScenario : Scenario {
 public:
  explicit StateScenario(const StepContext& context) : Scenario(context) {}

  HandleOr Run(const StateScenarioStep& step) {
    using Self = StateScenario;
    constexpr std::array kTake = {&Self::RunOnce, &Self::Submit, &Self::RunBadly,
                                  &Self::RunLate, &Self::Bind,   &Self::SetState,
                                  &Self::Reset,   &Self::Switch, &Self::Race,
                                  &Self::Misuse,  &Self::Close,  &Self::RunOnGpu};
    static_assert(kTake.size() == StateScenarioStep::kActions.size());
    if (!Begin()) Stop();
    HandleOr result = Play(step.actions, StateScenarioStep::kActions, [&](size_t action) {
      (this->*kTake[action])();
      // Reading a state also settles its last run, which the next action should often have to do.
      if (random_.OneIn(2)) ExpectState(current());
    });
    for (const Sequence& sequence : sequences_) ExpectState(sequence);
    return result;
  }

 private:
  using Outputs = absl::StatusOr<std::vector<Tensor>>;

  struct Sequence {
    std::shared_ptr<SessionState> state;
    TensorMap values;  // What the state must hold.
    int64_t batch = 1;
  };
  // What a run must give.
  struct Expected {
    std::vector<Tensor> outputs;
    TensorMap values;
  };

  Sequence& current() { return sequences_[current_]; }
  const CaseRuntime& settings() const {
    return context_.subject<RuntimeHandle>().history->settings;
  }

  absl::StatusOr<std::shared_ptr<Session>> Compile(std::vector<StatePair> pairs) const {
    SessionOptions options = SessionOptionsOf(settings());
    options.state = std::move(pairs);
    return Session::Compile(runtime_, model_.graph(), std::move(options));
  }

  bool Begin() {
    const std::vector<StatePair> pairs = FindPastAndPresent(model_.graph());
    const auto is_same = [](const StatePair& a, const StatePair& b) {
      return a.input == b.input && a.output == b.output;
    };
    if (!Expect(std::ranges::equal(pairs, model_.pairs(), is_same), "state: pairs",
                "FindPastAndPresent has not found the model's pairs") ||
        plain_runtime_.get() == nullptr)
      return false;
    const auto plain =
        Session::Compile(plain_runtime_.get(), model_.graph(), {.kernels = KernelTier::kReference});
    const auto session = Compile(pairs);
    if (!Succeeded(plain.status(), "compile") || !Succeeded(session.status(), "compile"))
      return false;
    plain_ = *plain;
    session_ = *session;
    sequences_ = {{session_->state(), {}, random_.Between(1, 2)},
                  {session_->NewState(), {}, random_.Between(1, 2)}};
    const bool has_ports = session_->inputs().size() == 2 && session_->outputs().size() == 3;
    return Expect(has_ports && sequences_[0].state != nullptr && sequences_[1].state != nullptr &&
                      plain_->state() == nullptr && plain_->NewState() == nullptr,
                  "state: ports", "exactly a session with pairs has states, and no ports for them");
  }

  TensorMap DrawInputs() {
    return model_.DrawInputs(current().batch, random_.OneOf({1, 1, 1, 2, 3}), random_);
  }
  RunOptions Options() {
    return {.state = current_ == 0 && random_.OneIn(2) ? nullptr : current().state};
  }

  // Returns nothing, and stops, if the process is exiting.
  std::optional<Expected> Predict(const Sequence& sequence, TensorMap inputs) {
    for (const StatePair& pair : model_.pairs()) {
      const auto value = sequence.values.find(pair.input);
      inputs[pair.input] = value != sequence.values.end()
                               ? value->second
                               : model_.InitialState(pair.input, sequence.batch);
    }
    const Outputs outputs = plain_->Run(inputs);
    if (!Succeeded(outputs.status(), "run without state")) {
      Stop();
      return std::nullopt;
    }
    Expected expected = {{outputs->front(), outputs->end()[-2], outputs->back()}};
    for (size_t i = 1; const StatePair& pair : model_.pairs())
      expected.values[pair.input] = (*outputs)[i++];
    return expected;
  }

  // Attention averages values of at most 1, with scores of at most 4 that are sums of exact terms.
  // So a few hundred roundings stay far below these bounds, and any wrong key is far above them.
  void ExpectOutputs(const std::vector<Tensor>& expected, const std::vector<Tensor>& actual) {
    if (!Expect(actual.size() == expected.size(), "state: outputs", "their number is wrong"))
      return;
    for (size_t i = 0; i < expected.size(); ++i) {
      const bool rounds = i == 0 && model_.has_attention();
      const double bound = !rounds ? 0 : settings().tf32 ? 1e-2 : 1e-4;
      const std::optional<Mismatch> mismatch = FindMismatch(
          expected[i], actual[i], {std::vector<double>(expected[i].elements(), bound)});
      if (mismatch) ExpectNone(mismatch->description, "state: outputs");
    }
  }

  // Checks a run that has succeeded, and then writes over its outputs, as their owner may.
  void Advance(Sequence& sequence, const TensorMap& inputs, std::vector<Tensor> outputs) {
    const std::optional<Expected> expected = Predict(sequence, inputs);
    if (!expected) return;
    ExpectOutputs(expected->outputs, outputs);
    sequence.values = expected->values;
    for (Tensor& output : outputs) std::ranges::fill(output.mutable_bytes(), std::byte{1});
  }

  void Judge(Sequence& sequence, const TensorMap& inputs, const Outputs& outputs) {
    if (Succeeded(outputs.status(), "run")) Advance(sequence, inputs, *outputs);
  }

  void ExpectValue(const Sequence& sequence, const std::string& name, const Tensor& actual) {
    const auto value = sequence.values.find(name);
    const bool has_value = value != sequence.values.end();
    if (!Expect(actual.present() == has_value, "state: value",
                absl::StrCat("'", name, has_value ? "' has lost its value" : "' has a value")) ||
        !has_value)
      return;
    const Tolerance zeros_are_equal = {std::vector<double>(actual.elements())};
    if (const auto mismatch = FindMismatch(value->second, actual, zeros_are_equal))
      ExpectNone(absl::StrCat("'", name, "': ", mismatch->description), "state: value");
  }

  void ExpectState(const Sequence& sequence) {
    for (const StatePair& pair : model_.pairs()) {
      if (stopped()) return;
      absl::StatusOr<Tensor> value = sequence.state->Get(pair.input);
      if (!Succeeded(value.status(), "get")) return;
      ExpectValue(sequence, pair.input, *value);
      std::ranges::fill(value->mutable_bytes(), std::byte{1});
    }
  }

  void RunOnce() {
    const TensorMap inputs = DrawInputs();
    Judge(current(), inputs, session_->Run(inputs, Options()));
  }

  // A call that meets the unfinished run is refused, and any other sees the run's effect.
  void Submit() {
    const TensorMap inputs = DrawInputs();
    const Future<std::vector<Tensor>> future = session_->Submit(inputs, Options());
    // The thread that calls back may still be releasing the count when this one goes on.
    const auto calls = std::make_shared<EventCount>(context_.workload().threading());
    future.OnReady([calls](const Outputs& /*outputs*/) { calls->Add(); });
    const std::string& name = model_.pairs()[0].input;
    std::optional<absl::StatusOr<Tensor>> meanwhile;
    if (random_.OneIn(2)) meanwhile = current().state->Get(name);
    const bool cancels = random_.OneIn(2);
    if (cancels) future.Cancel();
    Expect(calls->Await() == 1, "callback: count", "a run's callback was called several times");
    const Outputs outputs = future.Get();
    if (!cancels || !absl::IsCancelled(outputs.status())) Judge(current(), inputs, outputs);
    if (meanwhile && meanwhile->ok()) ExpectValue(current(), name, **meanwhile);
    if (meanwhile && !meanwhile->ok()) ExpectInUse(meanwhile->status());
    if (cancels) CancelLaterAndLater();
  }

  // Searches for the last moment at which a cancel still wins. The run has done nearly all its work
  // by then, and must leave no trace all the same.
  void CancelLaterAndLater() {
    constexpr int kTries = 7;
    int64_t early = 0, late = 128;  // In microseconds, which the scheduler counts as points.
    for (int tries = 0; tries < kTries && !stopped(); ++tries) {
      const int64_t delay = (early + late) / 2;
      const TensorMap inputs = model_.DrawInputs(current().batch, 1, random_);
      const Future<std::vector<Tensor>> future = session_->Submit(inputs, Options());
      SleepOn(context_.workload().threading(), absl::Microseconds(delay));
      future.Cancel();
      const Outputs outputs = future.Get();
      (outputs.ok() ? late : early) = delay;
      if (!absl::IsCancelled(outputs.status())) Judge(current(), inputs, outputs);
      ExpectState(current());
    }
  }

  void ExpectInUse(const absl::Status& status) {
    ExpectRefusal(status, "a state in use", absl::StatusCode::kFailedPrecondition,
                  reasons::kStateInUse);
  }

  void RunBadly() {
    TensorMap inputs = DrawInputs();
    inputs["index"] = IndexTensor({2});
    ExpectRefusal(random_.OneIn(2) ? session_->Run(inputs, Options()).status()
                                   : session_->Submit(inputs, Options()).Wait(),
                  "an index out of range");
  }

  void RunLate() {
    const TensorMap inputs = DrawInputs();
    RunOptions options = Options();
    options.timeout = absl::Microseconds(random_.OneIn(3) ? 0 : random_.Between(1, 200));
    const Outputs outputs =
        random_.OneIn(2) ? session_->Run(inputs, options) : session_->Submit(inputs, options).Get();
    if (outputs.ok() && options.timeout > absl::ZeroDuration())
      return Advance(current(), inputs, *outputs);
    ExpectRefusal(outputs.status(), "a run past its timeout", absl::StatusCode::kDeadlineExceeded,
                  reasons::kTimeout);
  }

  void Bind() {
    const TensorMap inputs = DrawInputs();
    const std::optional<Expected> expected = Predict(current(), inputs);
    if (!expected) return;
    RunOptions options = Options();
    for (size_t i = 0; const Port& port : session_->outputs()) {
      const Dims& dims = expected->outputs[i++].dims();
      if (!random_.OneIn(4)) options.outputs[port.name] = DrawTensor(DType::kFloat32, dims);
    }
    if (random_.OneIn(3)) return BindBadly(inputs, std::move(options), expected->outputs[0].dims());
    const Outputs outputs =
        random_.OneIn(2) ? session_->Run(inputs, options) : session_->Submit(inputs, options).Get();
    for (size_t i = 0; outputs.ok() && i < outputs->size(); ++i) {
      const auto bound = options.outputs.find(session_->outputs()[i].name);
      Expect(bound == options.outputs.end() ||
                 bound->second.bytes().data() == (*outputs)[i].bytes().data(),
             "state: bound output", "the run has returned other memory than it was given");
    }
    Judge(current(), inputs, outputs);
  }

  void BindBadly(const TensorMap& inputs, RunOptions options, const Dims& dims_of_y) {
    const Tensor y = DrawTensor(DType::kFloat32, dims_of_y);
    const auto part_of = [&](const Tensor& tensor) {
      return tensor.View({1}, random_.Index(tensor.elements())).value();
    };
    const auto [mistake, outputs] = random_.OneOf<std::pair<std::string_view, TensorMap>>(
        {{"an output in an input", {{"picked", part_of(inputs.at("x"))}}},
         {"an output in another",
          {{"y", y.type().empty() ? Tensor() : y},
           {"picked", part_of(y.type().empty() ? inputs.at("x") : y)}}},
         {"an output of another shape", {{"picked", DrawTensor(DType::kFloat32, {1, 1})}}},
         {"an output of another type", {{"picked", DrawTensor(DType::kInt32, {1})}}},
         {"an absent output", {{"y", Tensor()}}},
         {"a state as an output", {{"present_sum", DrawTensor(DType::kFloat32, {2})}}}});
    options.outputs = outputs;
    ExpectRefusal(session_->Run(inputs, options).status(), mistake);
  }

  // Any input, and any bound output, may lie on the GPU. The run's work may still be queued when
  // the caller reads its outputs, or drops its inputs.
  void RunOnGpu() {
    const TensorMap inputs = DrawInputs();
    RunOptions options = Options();
    options.outputs_on_gpu = random_.OneIn(2);
    if (runtime_->gpu() == nullptr) {
      ExpectRefusal(runtime_->ToGpu(inputs.at("x")).status(), "a copy to no GPU");
      options.outputs_on_gpu = true;
      return ExpectRefusal(session_->Run(inputs, options).status(), "outputs on no GPU");
    }
    const std::optional<Expected> expected = Predict(current(), inputs);
    if (!expected) return;
    TensorMap given = inputs;
    for (size_t i = 0; const Port& port : session_->outputs()) {
      const Dims& dims = expected->outputs[i++].dims();
      if (random_.OneIn(3)) options.outputs[port.name] = DrawTensor(DType::kFloat32, dims);
    }
    for (TensorMap* const tensors : {&given, &options.outputs}) {
      for (auto& [name, tensor] : *tensors) {
        absl::StatusOr<Tensor> placed = PlaceAnywhere(runtime_, tensor, random_);
        if (!Succeeded(placed.status(), "copy to the GPU")) return;
        tensor = *std::move(placed);
      }
    }
    Outputs outputs = session_->Run(given, options);
    if (!Succeeded(outputs.status(), "run")) return;
    if (random_.OneIn(2)) given.clear();
    for (size_t i = 0; Tensor& output : *outputs) {
      const auto bound = options.outputs.find(session_->outputs()[i++].name);
      Expect(bound != options.outputs.end()
                 ? output.buffer().data == bound->second.buffer().data
                 : output.on_gpu() == (options.outputs_on_gpu && !output.type().empty()),
             "state: place of an output", "an output does not lie where it was wanted");
      const absl::StatusOr<Tensor> read = ReadAnyhow(*runtime_, output, random_);
      // The state has moved on, and nothing tells to what.
      if (!Succeeded(read.status(), "read an output")) return Stop();
      output = *read;
    }
    Advance(current(), inputs, *outputs);
    for (const auto& [name, tensor] : given) {
      const absl::StatusOr<Tensor> after = tensor.ToHost();
      if (Succeeded(after.status(), "read an input"))
        Expect(*after == inputs.at(name), "state: input", "the run has changed an input");
    }
  }

  // All pasts must have one length, so the scenario stops if only some could be set.
  void SetState() {
    const int64_t length = random_.OneOf({0, 1, 2, 5});
    for (const StatePair& pair : model_.pairs()) {
      Tensor value = model_.DrawState(pair.input, current().batch, length, random_);
      const absl::StatusOr<Tensor> placed = PlaceAnywhere(runtime_, value, random_);
      if (!Succeeded(placed.ok() ? current().state->Set(pair.input, *placed) : placed.status(),
                     "set")) {
        ExpectState(current());
        return Stop();
      }
      current().values[pair.input] = value.Clone().value();
      std::ranges::fill(value.mutable_bytes(), std::byte{1});
    }
  }

  void Reset() {
    if (!Succeeded(current().state->Reset(), "reset")) return;
    current().values.clear();
    current().batch = random_.Between(1, 2);
  }

  void Switch() {
    current_ = 1 - current_;
    RunOnce();
  }

  void Race() {
    RaceTwoRuns();
    if (!stopped()) PollDuringARun();
  }

  // A caller that tries again and again gets the state at the first moment that it is free.
  void PollDuringARun() {
    constexpr int kMostPolls = 60;
    const TensorMap inputs = DrawInputs();
    SessionState& state = *current().state;
    const std::string& name = model_.pairs()[0].input;
    Threading& threading = context_.workload().threading();
    const absl::Duration pause = absl::Microseconds(random_.OneOf({1, 4, 16}));
    absl::Status polled;
    std::unique_ptr<Thread> poller = Spawn([&] {
      SleepOn(threading, pause);
      for (int polls = 0; polls < kMostPolls; ++polls) {
        polled = state.Get(name).status();
        if (!HasReason(polled, reasons::kStateInUse)) return;
        SleepOn(threading, pause);
      }
    });
    const Outputs outputs = session_->Run(inputs, Options());
    poller = nullptr;
    if (!HasReason(polled, reasons::kStateInUse)) Succeeded(polled, "get");
    if (!HasReason(outputs.status(), reasons::kStateInUse)) Judge(current(), inputs, outputs);
  }

  // Two states never disturb each other. Two runs of one state take turns, or one is refused.
  void RaceTwoRuns() {
    const bool shares = random_.OneIn(2);
    const std::array racers = {&current(), &sequences_[shares ? current_ : 1 - current_]};
    std::array<TensorMap, 2> inputs = {DrawInputs(),
                                       model_.DrawInputs(racers[1]->batch, 1, random_)};
    if (shares) inputs[1] = inputs[0];
    std::array<Outputs, 2> outputs;
    const auto run = [&](int i) {
      outputs[i] = session_->Run(inputs[i], {.state = racers[i]->state});
    };
    {
      const std::unique_ptr<Thread> other = Spawn([&] { run(1); });
      run(0);
    }
    const auto is_refused = [](const Outputs& own) {
      return HasReason(own.status(), reasons::kStateInUse);
    };
    if (shares && is_refused(outputs[0])) std::swap(outputs[0], outputs[1]);
    if (shares && is_refused(outputs[1])) return Judge(current(), inputs[0], outputs[0]);
    if (shares && outputs[0].ok() && outputs[1].ok()) return JudgeEitherOrder(inputs[0], outputs);
    for (size_t i = 0; i < racers.size(); ++i) Judge(*racers[i], inputs[i], outputs[i]);
  }

  // Both runs had the same inputs, so their order does not matter to the state.
  void JudgeEitherOrder(const TensorMap& inputs, std::array<Outputs, 2>& outputs) {
    const std::optional<Expected> first = Predict(current(), inputs);
    if (!first) return;
    const auto distance = [&](const Outputs& own) {
      double sum = 0;
      for (size_t i = 0; i < own->size() && i < first->outputs.size(); ++i) {
        const std::span<const float> a = (*own)[i].data<float>(),
                                     b = first->outputs[i].data<float>();
        if (a.size() != b.size()) return std::numeric_limits<double>::infinity();
        for (size_t j = 0; j < a.size(); ++j) sum += std::abs(a[j] - b[j]);
      }
      return sum;
    };
    std::ranges::sort(outputs, {}, distance);
    for (const Outputs& own : outputs) Advance(current(), inputs, *own);
  }

  void Misuse() {
    SessionState& state = *current().state;
    const StatePair& pair = model_.pairs()[0];
    switch (random_.Index(5)) {
      case 0:
        return ExpectRefusal(state.Get(pair.output).status(), "an unknown state");
      case 1:
        return ExpectRefusal(
            state.Set(pair.input, random_.OneIn(2) ? Tensor() : DrawTensor(DType::kFloat32, {2})),
            "a state of another type");
      case 2: {
        const auto bad = random_.OneOf<std::vector<StatePair>>(
            {{pair, pair}, {{pair.input, "nothing"}}, {{"nothing", pair.output}}});
        return ExpectRefusal(Compile(bad).status(), "a bad pair of state");
      }
      case 3: {
        TensorMap inputs = DrawInputs();
        inputs[pair.input] = model_.InitialState(pair.input, current().batch);
        return ExpectRefusal(session_->Run(inputs, Options()).status(), "a state as an input");
      }
      default:
        if (const auto other = Compile(model_.pairs()); Succeeded(other.status(), "compile")) {
          ExpectRefusal(session_->Run(DrawInputs(), {.state = (*other)->state()}).status(),
                        "another session's state");
        }
    }
  }

  // The states outlive their session's close, with the effect of the last run if that succeeds.
  void Close() {
    const TensorMap inputs = DrawInputs();
    const Future<std::vector<Tensor>> future = session_->Submit(inputs, Options());
    session_->Close();
    if (const Outputs outputs = future.Get(); !absl::IsCancelled(outputs.status()))
      Judge(current(), inputs, outputs);
    Expect(session_->state() == nullptr, "state: ports", "a closed session still has a state");
    ExpectRefusal(session_->Run(inputs, Options()).status(), "a closed session",
                  absl::StatusCode::kFailedPrecondition, reasons::kClosed);
    for (const Sequence& sequence : sequences_) ExpectState(sequence);
    Stop();
  }

  const DecoderModel model_{static_cast<DecoderModel::Kind>(random_.Index(6)),
                            random_.OneOf({1, 3, 4}), random_};
  const MeasuredRuntime plain_runtime_{*runtime_, Tuning()};
  std::shared_ptr<Session> plain_;
  std::shared_ptr<Session> session_;
  std::vector<Sequence> sequences_;  // The session's own state, and a further one.
  size_t current_ = 0;
};

}  // namespace

HandleOr Take(const StepContext& context, const StateScenarioStep& step) {
  return StateScenario(context).Run(step);
}

}  // namespace temper
