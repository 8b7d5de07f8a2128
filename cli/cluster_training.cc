#include "cli/cluster_training.h"

#include <atomic>
#include <fstream>
#include <random>
#include <utility>

#include "absl/strings/ascii.h"

#include "cli/adapter_loader.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/stop_signals.h"
#include "repro/launch/builds.h"
#include "repro/launch/process.h"
#include "runtime/cluster/parameter_server.h"
#include "runtime/cluster/worker.h"

namespace temper {
namespace {

constexpr std::string_view kClusterFeature = "training across processes";
constexpr absl::Duration kSupervisionInterval = absl::Milliseconds(50);
// How often a worker may die while the run takes no training step.
constexpr int kMaxDeaths = 3;

// The workers that a server starts. They die with it.
class OwnWorkers {
 public:
  OwnWorkers(const ClusterRole& role, int port) : workers_(role.own_workers) {
    std::ifstream command_line("/proc/self/cmdline");
    for (std::string word; std::getline(command_line, word, '\0');)
      invocation_.arguments.push_back(word);
    invocation_.arguments[0] = ProgramFolder() / "temper";
    invocation_.environment = {{kWorkerCountVariable, absl::StrCat(role.options.workers)},
                               {kNeighborsVariable, absl::StrCat(role.neighbors)},
                               {kServerHostVariable, role.server.host},
                               {kServerPortVariable, absl::StrCat(port)},
                               {kSecretVariable, role.credentials.secret}};
  }

  // Starts each worker that is not running. `step` is the run's latest training step.
  absl::Status Supervise(int64_t step) {
    for (int rank = 0; Worker& worker : workers_) {
      ABSL_RETURN_IF_ERROR(InContext(Supervise(worker, rank, step), absl::StrCat("worker ", rank)));
      ++rank;
    }
    return absl::OkStatus();
  }

 private:
  struct Worker {
    std::unique_ptr<Process> process;
    int deaths = 0;
    int64_t step_of_death = -1;
  };

  absl::Status Supervise(Worker& worker, int rank, int64_t step) {
    if (worker.process != nullptr) {
      const std::optional<int> status = worker.process->Wait(absl::ZeroDuration());
      // A signal to the whole job may reach the worker first.
      if (!status || *status == 0 || InterruptedSoon()) return absl::OkStatus();
      const std::string errors(absl::StripAsciiWhitespace(worker.process->errors()));
      if (*status == static_cast<int>(Exit::kBadInput)) return Invalid(errors);
      worker.deaths = std::exchange(worker.step_of_death, step) == step ? worker.deaths + 1 : 1;
      const std::string how =
          absl::StrCat("with status ", *status, errors.empty() ? "" : ": ", errors);
      if (worker.deaths == kMaxDeaths)
        return absl::UnavailableError(absl::StrCat("it has ended ", kMaxDeaths,
                                                   " times after step ", step, ", at last ", how));
      Progress().Note(absl::StrCat("worker ", rank, " is started again, since it has ended ", how));
    }
    invocation_.environment[kWorkerRankVariable] = absl::StrCat(rank);
    ABSL_ASSIGN_OR_RETURN(worker.process, Process::Start(invocation_));
    return absl::OkStatus();
  }

  Invocation invocation_;
  std::vector<Worker> workers_;
};

}  // namespace

absl::Status ServeRun(const ClusterRole& role, TrainingRun& run, TrainingRun::GoOn go_on) {
  ABSL_ASSIGN_OR_RETURN(const GrpcAdapter* const grpc, LoadAdapter<GrpcAdapter>(kClusterFeature));
  ABSL_ASSIGN_OR_RETURN(Batcher batches, run.Batches());
  std::atomic<int64_t> step = run.step();
  std::random_device source;
  ParameterServer server(SystemThreading(), role.options, uint64_t{source()} << 32 | source());
  // The name by which the others reach this machine may stand for a loopback address here.
  const Endpoint endpoint = role.is_loopback ? role.server : Endpoint{"::", role.server.port};
  ABSL_ASSIGN_OR_RETURN(const auto listener, grpc->Listen(endpoint, role.credentials, server));
  OwnWorkers workers(role, listener->port());
  ABSL_RETURN_IF_ERROR(server.Start(run.trainer(), std::move(batches),
                                    [&](const StepResult& result, const BatchSpan& span) {
                                      step = result.step;
                                      return go_on(result, span);
                                    }));
  absl::Status supervised;
  while (supervised.ok() && !Interrupted() && !server.AwaitEnd(kSupervisionInterval))
    supervised = workers.Supervise(step);
  if (Interrupted()) supervised = absl::CancelledError("the server was stopped by a signal");
  const absl::Status outcome = server.Finalize(supervised);
  // Its own workers are killed. The others would take a server that is gone for one that has died.
  server.AwaitFarewells(/*first_rank=*/role.own_workers,
                        outcome.ok() ? role.options.peer_timeout : 2 * role.options.heartbeat());
  return Interrupted() && outcome == supervised ? absl::OkStatus() : outcome;
}

absl::StatusOr<int64_t> WorkForRun(const ClusterRole& role,
                                   absl::FunctionRef<absl::StatusOr<TrainingRun>()> prepare) {
  ABSL_ASSIGN_OR_RETURN(const GrpcAdapter* const grpc, LoadAdapter<GrpcAdapter>(kClusterFeature));
  const std::unique_ptr<Channel> server = grpc->Connect(role.server, role.credentials);
  const std::shared_ptr<Threading> threading = SystemThreading();
  const WorkerPlace place = {*threading, *server, role.options, role.rank};
  ABSL_ASSIGN_OR_RETURN(const auto heartbeat, Heartbeat::Start(place));
  ABSL_ASSIGN_OR_RETURN(const TrainingRun run, prepare());
  CatchStopSignals();
  return InContext(RunWorker(place, *run.trainer(), run.examples(), Interrupted),
                   role.server.ToString());
}

}  // namespace temper
