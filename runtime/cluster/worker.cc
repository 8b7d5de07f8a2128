#include "runtime/cluster/worker.h"

#include <string>
#include <utility>

namespace temper {
namespace {

Request RequestFrom(const WorkerPlace& place, const char* path) {
  return {.path = path,
          .headers = {{"rank", absl::StrCat(place.rank)},
                      {"workers", absl::StrCat(place.cluster.workers)}}};
}

// Makes one attempt. If it is lost, the server's timeout does the same job later.
void Tell(const WorkerPlace& place, const char* path, std::string_view body) {
  place.server.Call(RequestFrom(place, path), body, place.cluster.heartbeat()).IgnoreError();
}

absl::StatusOr<Reply> CallUntilAnswered(const WorkerPlace& place, const Request& request,
                                        std::string_view body,
                                        absl::FunctionRef<bool()> should_stop) {
  const absl::Duration patience = place.cluster.peer_timeout;
  const absl::Duration deadline = place.threading.Now() + patience;
  while (!should_stop()) {
    absl::StatusOr<Reply> reply = place.server.Call(request, body, patience / 3);
    if (reply.ok() && reply->status != Reply::kOk)
      return absl::AbortedError("the server refuses this worker: " + reply->body);
    if (!absl::IsUnavailable(reply.status()) && !absl::IsDeadlineExceeded(reply.status()))
      return reply;
    if (place.threading.Now() >= deadline)
      return absl::DeadlineExceededError(absl::StrCat("the server has been out of reach for ",
                                                      absl::FormatDuration(patience), ": ",
                                                      reply.status().message()));
    const std::unique_ptr<Monitor> pause = place.threading.NewMonitor();
    const MonitorLock lock(*pause);
    pause->Wait(place.threading.Now() + place.cluster.heartbeat() / 2);
  }
  return absl::CancelledError("the worker was stopped");
}

// Frees the work's body.
absl::StatusOr<std::string> ComputeUpdate(Reply& work, Trainer& trainer,
                                          const ExampleSource& examples, int rank) {
  {
    ABSL_ASSIGN_OR_RETURN(const Checkpoint weights, ParseCheckpoint(std::exchange(work.body, {})));
    ABSL_RETURN_IF_ERROR(InContext(trainer.Adopt(weights), "the server's run"));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> rows,
                        ParseRows(HeaderOf(work.headers, "rows"), examples.size()));
  ABSL_ASSIGN_OR_RETURN(TensorMap batch, examples.Gather(rows, nullptr));
  ABSL_ASSIGN_OR_RETURN(const Update update,
                        InContext(trainer.Compute(Batch(std::move(batch)), rank),
                                  absl::StrCat("with its ", rows.size(), " examples of a batch")));
  return SerializeUpdate(update);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Heartbeat>> Heartbeat::Start(const WorkerPlace& place) {
  std::unique_ptr<Heartbeat> heartbeat(new Heartbeat(place));
  const auto beat = [self = heartbeat.get()] {
    while (self->AwaitNextBeat()) Tell(self->place_, cluster_calls::kBeat, "");
  };
  ABSL_ASSIGN_OR_RETURN(heartbeat->thread_, place.threading.Spawn("heartbeat", beat));
  return heartbeat;
}

Heartbeat::~Heartbeat() {
  const MonitorLock lock(*monitor_);
  has_ended_ = true;
  monitor_->NotifyAll();
}

bool Heartbeat::AwaitNextBeat() {
  const absl::Duration deadline = place_.threading.Now() + place_.cluster.heartbeat();
  const MonitorLock lock(*monitor_);
  while (!has_ended_ && place_.threading.Now() < deadline) monitor_->Wait(deadline);
  return !has_ended_;
}

absl::StatusOr<int64_t> RunWorker(const WorkerPlace& place, Trainer& trainer,
                                  const ExampleSource& examples,
                                  absl::FunctionRef<bool()> should_stop) {
  for (int64_t updates = 0;;) {
    ABSL_ASSIGN_OR_RETURN(
        Reply pulled,
        CallUntilAnswered(place, RequestFrom(place, cluster_calls::kPull), "", should_stop));
    const std::string_view state = HeaderOf(pulled.headers, "state");
    if (state == "end") {
      Tell(place, cluster_calls::kLeave, "");
      if (pulled.body.empty()) return updates;
      return absl::AbortedError("the run has ended early: " + pulled.body);
    }
    if (state != "work") continue;
    const absl::StatusOr<std::string> update = ComputeUpdate(pulled, trainer, examples, place.rank);
    if (!update.ok()) {
      Tell(place, cluster_calls::kFail, update.status().message());
      return update.status();
    }
    Request push = RequestFrom(place, cluster_calls::kPush);
    push.headers["round"] = HeaderOf(pulled.headers, "round");
    ABSL_RETURN_IF_ERROR(CallUntilAnswered(place, push, *update, should_stop).status());
    ++updates;
  }
}

}  // namespace temper
