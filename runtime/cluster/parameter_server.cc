#include "runtime/cluster/parameter_server.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

#include "runtime/train/gradient_mean.h"

namespace temper {
namespace {

Reply RefuseWorker(std::string why) {
  return {.status = Reply::kBadRequest, .body = std::move(why)};
}

std::optional<std::string> WholeBody(BodyReader read_body) {
  std::string body;
  const bool is_whole = read_body([&](std::string_view piece) {
    body += piece;
    return true;
  });
  return is_whole ? std::optional(std::move(body)) : std::nullopt;
}

}  // namespace

ParameterServer::ParameterServer(std::shared_ptr<Threading> threading,
                                 const ClusterOptions& options, uint64_t incarnation)
    : threading_(std::move(threading)),
      options_(options),
      incarnation_(incarnation),
      peers_(options.workers) {}

ParameterServer::~ParameterServer() { Finalize().IgnoreError(); }

Reply ParameterServer::Answer(const Request& request, BodyReader read_body) {
  const std::string_view workers = HeaderOf(request.headers, "workers");
  int rank = -1;
  if (workers != absl::StrCat(options_.workers))
    return RefuseWorker(
        absl::StrCat("the run has ", options_.workers, " workers, not '", workers, "'"));
  if (!absl::SimpleAtoi(HeaderOf(request.headers, "rank"), &rank) || rank < 0 ||
      rank >= options_.workers)
    return RefuseWorker(absl::StrCat("expected a rank from 0 to ", options_.workers - 1));
  {
    const MonitorLock lock(*monitor_);
    peers_[rank].last_heard = threading_->Now();
    if (request.path == cluster_calls::kLeave) {
      peers_[rank].has_left = true;
      monitor_->NotifyAll();
    }
  }
  if (request.path == cluster_calls::kPull) return Pull(rank);
  if (request.path == cluster_calls::kPush)
    return Push(rank, HeaderOf(request.headers, "round"), read_body);
  if (request.path == cluster_calls::kFail) {
    End(Invalid("worker ", rank, ": ", WholeBody(read_body).value_or("it has failed")));
  } else if (request.path != cluster_calls::kBeat && request.path != cluster_calls::kLeave) {
    return RefuseWorker(absl::StrCat("there is no call '", request.path, "'"));
  }
  return {};
}

Reply ParameterServer::Pull(int rank) {
  const absl::Duration deadline = threading_->Now() + options_.heartbeat();
  Reply reply;
  std::shared_ptr<const std::string> weights;
  {
    const MonitorLock lock(*monitor_);
    while (!has_ended_ && (rank >= std::ssize(shares_) || shares_[rank].update)) {
      if (threading_->Now() >= deadline) return {.headers = {{"state", "wait"}}};
      monitor_->Wait(deadline);
    }
    if (has_ended_)
      return {.headers = {{"state", "end"}}, .body = std::string(outcome_.status().message())};
    reply.headers = {{"state", "work"}, {"round", round_}, {"rows", shares_[rank].rows}};
    weights = weights_;
  }
  reply.body = *weights;
  return reply;
}

Reply ParameterServer::Push(int rank, std::string_view round, BodyReader read_body) {
  const std::optional<std::string> body = WholeBody(read_body);
  // The worker has given this call up, or has died.
  if (!body) return {.status = Reply::kStalled};
  absl::StatusOr<Update> update = ParseUpdate(*body);
  if (!update.ok()) return RefuseWorker(std::string(update.status().message()));
  const MonitorLock lock(*monitor_);
  // A worker repeats a push whose reply was lost, and by then another round may be open.
  if (round != round_ || rank >= std::ssize(shares_) || shares_[rank].update) return {};
  shares_[rank].update = *std::move(update);
  monitor_->NotifyAll();
  return {};
}

void ParameterServer::End(const absl::Status& outcome) {
  const MonitorLock lock(*monitor_);
  if (!std::exchange(has_ended_, true)) outcome_ = Failure(outcome);
  monitor_->NotifyAll();
}

absl::Status ParameterServer::Start(std::shared_ptr<Trainer> trainer, Batcher batches, GoOn go_on) {
  auto update = [this, trained = std::move(trainer), source = std::move(batches),
                 callback = std::move(go_on)] { End(RunRounds(*trained, source, callback)); };
  ABSL_ASSIGN_OR_RETURN(update_thread_, threading_->Spawn("updater", std::move(update)));
  return absl::OkStatus();
}

absl::Status ParameterServer::RunRounds(Trainer& trainer, const Batcher& batches,
                                        const GoOn& go_on) {
  for (;;) {
    ABSL_ASSIGN_OR_RETURN(const Checkpoint weights, trainer.Weights());
    const std::optional<BatchSpan> span = batches.From(weights.progress.data_position);
    if (!span) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(OpenRound(weights, batches.RowsOf(*span)));
    ABSL_ASSIGN_OR_RETURN(std::vector<Share> shares, AwaitPushes());
    if (shares.empty()) return absl::OkStatus();
    std::vector<Update> updates;
    std::vector<double> sizes;
    for (Share& share : shares) {
      updates.push_back(std::move(share.update).value());
      sizes.push_back(share.of_batch);
    }
    ABSL_ASSIGN_OR_RETURN(const Update mean, MeanOfUpdates(weights.tensors, updates, sizes));
    ABSL_ASSIGN_OR_RETURN(const StepResult result, trainer.Apply(mean, span));
    if (!go_on(result, *span)) return absl::OkStatus();
  }
}

absl::Status ParameterServer::OpenRound(const Checkpoint& weights, std::span<const int64_t> rows) {
  ABSL_ASSIGN_OR_RETURN(std::string bytes, SerializeCheckpoint(weights));
  // A single example has no variance for BatchNormalization, so a short batch leaves workers idle.
  const size_t busy = std::clamp<size_t>(rows.size() / 2, 1, options_.workers);
  std::vector<Share> shares;
  for (size_t rank = 0; rank < busy; ++rank) {
    const size_t begin = rank * rows.size() / busy, end = (rank + 1) * rows.size() / busy;
    shares.push_back({absl::StrJoin(rows.subspan(begin, end - begin), ","),
                      static_cast<double>(end - begin) / static_cast<double>(rows.size())});
  }
  const MonitorLock lock(*monitor_);
  round_ = absl::StrCat(incarnation_, "/", weights.progress.step);
  weights_ = std::make_shared<const std::string>(std::move(bytes));
  shares_ = std::move(shares);
  monitor_->NotifyAll();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ParameterServer::Share>> ParameterServer::AwaitPushes() {
  const absl::Duration opened = threading_->Now();
  const MonitorLock lock(*monitor_);
  while (!has_ended_) {
    std::optional<size_t> quietest;
    for (size_t rank = 0; rank < shares_.size(); ++rank) {
      if (shares_[rank].update) continue;
      if (!quietest || peers_[rank].last_heard < peers_[*quietest].last_heard) quietest = rank;
    }
    if (!quietest) return std::exchange(shares_, {});
    const absl::Duration deadline =
        std::max(opened, peers_[*quietest].last_heard) + options_.peer_timeout;
    if (threading_->Now() >= deadline)
      return absl::DeadlineExceededError(absl::StrCat("worker ", *quietest, " has been silent for ",
                                                      absl::FormatDuration(options_.peer_timeout)));
    monitor_->Wait(deadline);
  }
  return std::vector<Share>();
}

bool ParameterServer::AwaitEnd(absl::Duration timeout) {
  const absl::Duration deadline = threading_->Now() + timeout;
  const MonitorLock lock(*monitor_);
  while (!has_ended_ && threading_->Now() < deadline) monitor_->Wait(deadline);
  return has_ended_;
}

absl::Status ParameterServer::Finalize(const absl::Status& cause) {
  End(cause);
  update_thread_.reset();
  const MonitorLock lock(*monitor_);
  return outcome_.status();
}

void ParameterServer::AwaitFarewells(int first_rank, absl::Duration timeout) {
  const absl::Duration deadline = threading_->Now() + timeout;
  const MonitorLock lock(*monitor_);
  while (!std::ranges::all_of(std::span(peers_).subspan(first_rank), &Peer::has_left) &&
         threading_->Now() < deadline)
    monitor_->Wait(deadline);
}

}  // namespace temper
