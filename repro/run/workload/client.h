#pragma once

#include <memory>
#include <optional>
#include <string>

#include "repro/run/step_log.h"
#include "repro/run/workload/workload.h"

namespace temper {

// Takes steps on one thread. It judges each status at once, and leaves values to the journal. A
// step that uses a name with no handle is skipped.
class Client {
 public:
  // With `own` it sees those names alone, as a task or a forked child does. Otherwise it shares the
  // workload's.
  Client(Workload& workload, std::string name, std::optional<Handles> own = std::nullopt,
         std::shared_ptr<void> hold = nullptr)
      : workload_(workload),
        name_(std::move(name)),
        place_(name_),
        hold_(std::move(hold)),
        own_(std::move(own)) {}

  void Run(const Steps& steps);

  // Null if it failed.
  std::shared_ptr<RuntimeHandle> CreateRuntime(const CaseRuntime& settings);
  // Waits for each future and reads each tensor that still has a name.
  void SettleAll();
  // Once faults have ended: runs each graph that the case runs, and excuses no injected error.
  void RunAgain();

 private:
  // Each of these returns what `as` is to name.
  using Defined = absl::StatusOr<std::shared_ptr<Handle>>;

  // client.cc: names, and the lives of runtimes, threads and the process.
  Defined Take(const Step& step);
  std::shared_ptr<Handle> Find(std::string_view name);
  template <typename Kind>
  std::shared_ptr<Kind> FindAs(std::string_view name) {
    return std::static_pointer_cast<Kind>(Find(name));
  }
  void TrainAndNote(const Step& step, const TrainerHandle& trainer);
  void Drop(const Step& step);
  void Fork(const Step& step);
  void Exit();
  // Whether something that the case does accounts for an error that serial execution would not
  // give.
  bool IsExcused(const absl::Status& status, History& history) const;
  void Report(std::optional<Finding> finding) {
    workload_.journal().Report(At(place_, std::move(finding)));
  }
  void CheckLater(int64_t order, Journal::Check check) {
    workload_.journal().Add(order, place_, std::move(check));
  }

  // client_sessions.cc
  Defined Compile(const Step& step, const RuntimeHandle& runtime);
  Defined RunOrSubmit(const Step& step, const SessionHandle& session);
  // Nothing if a result that it needs is gone.
  std::optional<ByName<TensorMap>> ResultsFor(const Step& step);
  std::shared_ptr<Handle> SettleRun(std::shared_ptr<const RunRequest> run, History& history,
                                    const absl::StatusOr<std::vector<Tensor>>& outputs);
  void CheckStated(const Step& step, const absl::Status& status, History& history);
  void SettleError(const Step& step, const absl::Status& status, History& history,
                   std::function<absl::Status(SerialRunner&)> serially);
  std::shared_ptr<Handle> Wait(const Step& step, FutureHandle& future);

  // client_eager.cc
  Defined IssueGraph(const Step& step, const RuntimeHandle& runtime);
  std::vector<std::shared_ptr<TensorHandle>> IssueNode(
      const Step& step, const Node& node, int opset, const RuntimeHandle& runtime,
      const std::vector<std::shared_ptr<TensorHandle>>& inputs,
      const std::shared_ptr<TensorHandle>& target);
  void Read(const TensorHandle& tensor);
  void ReadOne(const TensorHandle& tensor);

  // client_memory.cc
  std::shared_ptr<Handle> Allocate(const Step& step, const RuntimeHandle& runtime);
  std::shared_ptr<Handle> AllocateOne(const Step& step, size_t bytes, const RuntimeHandle& runtime);
  void Trim(const RuntimeHandle& runtime);
  void ReadMemoryReports(const RuntimeHandle& runtime);
  // Makes a call to the pool, and then the check if the model knows every block that is live.
  void CallAndAudit(MemoryAudit& audit, absl::FunctionRef<void()> call,
                    absl::FunctionRef<std::optional<Finding>()> check);

  // client_tasks.cc
  Defined SubmitTask(const Step& step, const RuntimeHandle& runtime);
  void SettleTask(const FutureHandle& future, const absl::Status& status);

  // client_training.cc
  Defined NewTrainer(const Step& step, const RuntimeHandle& runtime);
  // Returns the trainer's state if that has changed, and an error if the state is not known.
  absl::StatusOr<std::optional<std::string>> Load(const Step& step, Trainer& trainer,
                                                  History& history);
  void Train(const Step& step, const TrainerHandle& trainer);
  std::shared_ptr<Handle> Save(const Step& step, const TrainerHandle& trainer);
  void SettleSave(const FutureHandle& future, const absl::Status& status);

  // client_queues.cc

  Defined NewQueue(const Step& step, const RuntimeHandle& runtime);
  void PullBatch(const Step& step, const QueueHandle& queue);
  void Reset(const Step& step, const QueueHandle& queue);
  void SettleQueueError(const Step& step, const absl::Status& status, const QueueHandle& queue);

  // client_stores.cc
  Defined NewStore(const Step& step, const RuntimeHandle& runtime);
  absl::Status Push(const Step& step, const StoreHandle& store);
  absl::Status PullParameters(const Step& step, const StoreHandle& store);

  Workload& workload_;
  const std::string name_;
  std::string place_;           // "thread 2, step 3"
  std::shared_ptr<void> hold_;  // Released after the handles.
  std::optional<Handles> own_;
  bool after_faults_ = false;
  bool missed_a_name_ = false;  // In the step that is being taken.
};

// Prints what is wrong and ends the process at once, unless the verdict is clean.
void ExitUnlessClean(const Verdict& verdict);

}  // namespace temper
