// Takes a ClusterScenarioStep. Whatever happens to its messages and its nodes, a ParameterServer
// must go through the states of SerialTraining, or end with an error that names a cause.

#include <array>
#include <utility>

#include "repro/oracles/skips.h"
#include "repro/oracles/training_check.h"
#include "repro/run/cluster/serial_training.h"
#include "repro/run/scenarios/scenario.h"
#include "repro/run/steps/scenarios.h"
#include "runtime/base/enum_names.h"
#include "runtime/cluster/parameter_server.h"
#include "runtime/cluster/worker.h"
#include "runtime/session/shared_environment.h"
#include "runtime/train/update_rules.h"
#include "sanitizers/seams/sim_network.h"
#include "sanitizers/seams/situations.h"

namespace temper {
namespace {

// No training step comes near this on the scheduler's clock.
constexpr absl::Duration kSimPeerTimeout = absl::Milliseconds(400);

class ClusterScenario : Scenario {
 public:
  ClusterScenario(const StepContext& context, const ClusterScenarioStep& step, Precision precision)
      : Scenario(context),
        step_(step),
        serial_(runtime_, step, precision, random_),
        options_{static_cast<int>(step.workers), kSimPeerTimeout},
        workers_(step.workers) {}

  HandleOr Run() {
    using Self = ClusterScenario;
    constexpr std::array kTake = {&Self::Advance,       &Self::Mishap,     &Self::Cut,
                                  &Self::RestartWorker, &Self::KillWorker, &Self::RestartServer,
                                  &Self::StopServer,    &Self::Save,       &Self::Wait,
                                  &Self::Stranger};
    static_assert(kTake.size() == ClusterScenarioStep::kActions.size());
    ABSL_RETURN_IF_ERROR(Optimizer::Create(step_.optimizer).status());
    const absl::StatusOr<std::optional<Finding>> trained = serial_.Train();
    if (!Succeeded(trained.status(), "train")) return nullptr;
    Report(*trained);
    saved_ = serial_.states()[0];
    // The workers may come before their server.
    for (int rank = 0; rank < options_.workers; ++rank) StartWorker(rank);
    StartServer();
    HandleOr result = Play(step_.actions, ClusterScenarioStep::kActions,
                           [&](size_t action) { (this->*kTake[action])(); });
    if (!stopped()) AwaitTheEnd();
    for (int rank = 0; rank < options_.workers; ++rank) Kill(rank);
    EndServer();
    return result;
  }

 private:
  struct SimWorker {
    std::unique_ptr<Thread> thread;  // Null while the worker is dead.
    // The journal's lock guards these three.
    bool is_killed = false;
    bool has_ended = false;
    Failure outcome;
  };

  // What the update thread has told. The journal's lock guards it.
  struct Progress {
    int64_t step = 0;
    bool is_finalized = false;
    std::optional<Finding> finding;
  };

  template <typename T>
  T Read(const T& guarded) const {
    T copy;
    context_.journal().UnderLock([&] { copy = guarded; });
    return copy;
  }

  void StartWorker(int rank, const std::string& data = "the examples") {
    const auto trainer = serial_.NewTrainer(data);
    if (!Succeeded(trainer.status(), "trainer")) return Stop();
    SimWorker& worker = workers_[rank];
    worker = {};
    network_.SetLink(rank, SimNetwork::Link::kUp);
    // A worker that takes long to read its data is not silent.
    const absl::Duration start_time =
        random_.OneIn(16) ? kSimPeerTimeout * 5 / 4 : absl::ZeroDuration();
    worker.thread = Spawn([this, rank, start_time, &worker, own = *trainer] {
      const std::unique_ptr<Channel> channel = network_.Connect(rank);
      const WorkerPlace place = {*threading_, *channel, options_, rank};
      const absl::Status outcome = [&]() -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const auto heartbeat, Heartbeat::Start(place));
        SleepOn(context_.workload().threading(), start_time);
        return RunWorker(place, *own, serial_.examples(), [&] { return Read(worker.is_killed); })
            .status();
      }();
      context_.journal().UnderLock([&] {
        worker.outcome = Failure(outcome);
        worker.has_ended = true;
      });
    });
  }

  void Kill(int rank) {
    network_.SetLink(rank, SimNetwork::Link::kDown);
    context_.journal().UnderLock([&] { workers_[rank].is_killed = true; });
    workers_[rank].thread = nullptr;
  }

  // Called on the update thread.
  bool AfterStep(Trainer& trainer, const StepResult& result) {
    const absl::StatusOr<Checkpoint> state = trainer.State();
    const std::vector<Checkpoint>& states = serial_.states();
    std::string difference = "there is no such step";
    if (result.step < std::ssize(states))
      difference = state.ok() ? FindStateDifference(states[result.step], *state) : "";
    context_.journal().UnderLock([&] {
      if (progress_.finding) return;
      if (progress_.is_finalized) {
        progress_.finding = {"cluster: update after finalizing",
                             absl::StrCat("step ", result.step)};
      } else if (!difference.empty() || result.step != progress_.step + 1) {
        progress_.finding = {"cluster: differs from serial",
                             absl::StrCat("step ", result.step, ": ", difference)};
      }
      progress_.step = result.step;
    });
    return true;
  }

  void StartServer() {
    const auto trainer = serial_.NewTrainer();
    if (!Succeeded(trainer.status(), "trainer") ||
        !Succeeded((*trainer)->Restore(saved_), "restore"))
      return Stop();
    context_.journal().UnderLock([&] { progress_ = {.step = saved_.progress.step}; });
    server_ = std::make_unique<ParameterServer>(threading_, options_, ++incarnations_);
    listener_ = network_.Listen(*server_);
    const absl::Status started =
        server_->Start(*trainer, serial_.batches(),
                       [this, own = trainer->get()](const StepResult& result, const BatchSpan&) {
                         return AfterStep(*own, result);
                       });
    if (!Succeeded(started, "spawn")) Stop();
  }

  absl::Status Finalize() {
    absl::Status outcome = server_->Finalize();
    context_.journal().UnderLock([&] { progress_.is_finalized = true; });
    return outcome;
  }

  // The server stops answering first, as one that is killed does.
  void EndServer() {
    if (server_ == nullptr) return;
    listener_ = nullptr;
    CheckOutcome(Finalize(), "the server");
    server_ = nullptr;
    Report(Read(progress_).finding);
  }

  void CheckOutcome(const absl::Status& outcome, std::string_view of) {
    if (outcome.ok()) return;
    NoteSituation("a cluster has failed", absl::StatusCodeToString(outcome.code()));
    const bool is_late = absl::IsDeadlineExceeded(outcome) && is_peer_missed_;
    const bool is_told = absl::IsAborted(outcome) && (is_peer_missed_ || has_stranger_);
    if (is_late || is_told || (absl::IsInvalidArgument(outcome) && has_stranger_)) return;
    if (IsDisturbed()) return CountSkip("cluster: a fault or a close has ended the run");
    Report(Finding{"cluster: fails without a cause", absl::StrCat(of, ": ", outcome.ToString())});
  }

  void AwaitTheEnd() {
    const int64_t steps = std::ssize(serial_.states()) - 1;
    // Each mishap may cost a timeout, and each training step takes far less.
    const absl::Duration patience = kSimPeerTimeout * (std::ssize(step_.actions) + 5);
    if (!Expect(server_->AwaitEnd(patience), "cluster: never ends",
                "the server neither goes on nor fails"))
      return;
    const absl::Status outcome = Finalize();
    Report(Read(progress_).finding);
    Expect(!outcome.ok() || is_stopped_ || Read(progress_).step == steps, "cluster: ends too soon",
           absl::StrCat("the run has succeeded after ", Read(progress_).step, " of ", steps,
                        " steps"));
    const absl::Duration deadline = threading_->Now() + patience;
    server_->AwaitFarewells(0, kSimPeerTimeout / 4);
    for (int rank = 0; const SimWorker& worker : workers_) {
      const std::string name = absl::StrCat("worker ", rank++);
      if (worker.thread == nullptr) continue;
      while (!Read(worker.has_ended) && threading_->Now() < deadline)
        SleepOn(*threading_, options_.heartbeat());
      if (!Expect(Read(worker.has_ended), "cluster: never ends", name + " goes on after the end"))
        return;
      const absl::Status own = Read(worker.outcome).status();
      CheckOutcome(own, name);
      Expect(outcome.ok() || !own.ok() || incarnations_ > 1, "cluster: failure is lost",
             name + " has succeeded");
    }
  }

  // Lets the run take a training step or two, or goes on in the middle of one.
  void Advance() {
    const int64_t goal = Read(progress_).step + random_.Index(3);
    for (int tries = 0; tries < 8 && Read(progress_).step < goal; ++tries) {
      if (server_->AwaitEnd(absl::Microseconds(150))) return;
    }
    SleepOn(*threading_, absl::Microseconds(random_.Between(0, 150)));
  }

  // One lost or late message costs a third of the timeout at most, which the run must survive.
  void Mishap() {
    const absl::Duration delay = random_.OneOf(
        {absl::Microseconds(random_.Between(1, 400)), absl::Milliseconds(1), kSimPeerTimeout / 2});
    network_.Plan(
        {static_cast<SimNetwork::Mishap::Kind>(random_.Index(5)),
         random_.OneOf({"", cluster_calls::kPull, cluster_calls::kPush, cluster_calls::kPush}),
         random_.Index(3), delay});
    Hinder(kSimPeerTimeout / 3);
  }

  // Once the hindrances add up to most of a timeout, a node may rightly give up.
  void Hinder(absl::Duration time) {
    hindrance_ += time;
    is_peer_missed_ |= hindrance_ > kSimPeerTimeout * 3 / 4;
  }

  void Cut() {
    const int rank = random_.Index(workers_.size());
    if (workers_[rank].thread == nullptr) return;
    network_.SetLink(rank, SimNetwork::Link::kCut);
    if (random_.OneIn(4)) return Hinder(absl::InfiniteDuration());
    Wait();
    network_.SetLink(rank, SimNetwork::Link::kUp);
    Hinder(kSimPeerTimeout / 3);
  }

  void Wait() {
    const absl::Duration time =
        random_.OneOf({absl::Milliseconds(1), kSimPeerTimeout / 5, kSimPeerTimeout * 2});
    SleepOn(*threading_, time);
    Hinder(time);
  }

  // Killing a worker that is still starting takes until it has started.
  void RestartWorker() {
    const int rank = random_.Index(workers_.size());
    const absl::Duration start = threading_->Now();
    Kill(rank);
    Hinder(threading_->Now() - start);
    if (random_.OneIn(3)) Wait();
    StartWorker(rank);
  }

  void KillWorker() {
    Kill(random_.Index(workers_.size()));
    Hinder(absl::InfiniteDuration());
  }

  // A worker that has heard of an end has left for good.
  void RestartServer() {
    EndServer();
    if (random_.OneIn(3)) Wait();
    is_stopped_ = false;
    StartServer();
    SleepOn(*threading_, absl::Milliseconds(1));
    for (int rank = 0; rank < options_.workers && !stopped(); ++rank) {
      if (Read(workers_[rank].has_ended)) Hinder(absl::InfiniteDuration());
    }
    // A late reply may still tell a worker of the earlier server's end.
    if (hindrance_ > absl::ZeroDuration()) Hinder(absl::InfiniteDuration());
  }

  void StopServer() {
    CheckOutcome(Finalize(), "the server");
    is_stopped_ = true;
  }

  void Save() {
    const int64_t step = Read(progress_).step;
    if (step < std::ssize(serial_.states())) saved_ = serial_.states()[step];
  }

  // A worker with other examples must never count.
  void Stranger() {
    const int rank = random_.Index(workers_.size());
    Kill(rank);
    has_stranger_ = true;
    Hinder(absl::InfiniteDuration());
    StartWorker(rank, "other examples");
  }

  const ClusterScenarioStep& step_;
  SerialTraining serial_;
  const ClusterOptions options_;
  const std::shared_ptr<Threading> threading_ = runtime_->shared_environment()->threading;
  Checkpoint saved_;
  Progress progress_;
  uint64_t incarnations_ = 0;
  absl::Duration hindrance_;
  bool is_peer_missed_ = false;
  bool has_stranger_ = false;
  bool is_stopped_ = false;

  SimNetwork network_{context_.workload().threading()};
  std::unique_ptr<ParameterServer> server_;
  std::unique_ptr<Listener> listener_;
  std::vector<SimWorker> workers_;
};

}  // namespace

HandleOr Take(const StepContext& context, const ClusterScenarioStep& step) {
  const std::optional<Precision> precision = EnumNamed<Precision>(step.precision);
  if (!precision)
    return Invalid("'", step.precision, "' is no precision; expected fp32, fp16 or bf16");
  return ClusterScenario(context, step, *precision).Run();
}

}  // namespace temper
