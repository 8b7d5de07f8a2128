#include "runtime/serve/request_queue.h"

#include <algorithm>
#include <string>
#include <utility>

#include "runtime/base/failure.h"

namespace temper {
namespace {

absl::Status RequestIsLate() {
  return absl::DeadlineExceededError("the request's time limit has passed");
}

}  // namespace

// A request and its answer. A runner shares it, so the caller may give up at any time.
class RequestQueue::Pending {
 public:
  Pending(Threading& threading, std::shared_ptr<const ServedModel> version, TensorMap given,
          absl::Duration latest)
      : model(std::move(version)),
        inputs(std::move(given)),
        deadline(latest),
        rows(model->RowsOf(inputs)),
        key(rows > 0 ? ServedModel::ShapeKey(inputs) : ""),
        threading_(threading) {}

  void Answer(absl::StatusOr<std::vector<Tensor>> result) {
    const MonitorLock lock(*monitor_);
    failure_ = Failure(result.status());
    if (result.ok()) outputs_ = *std::move(result);
    is_answered_ = true;
    monitor_->NotifyAll();
  }

  absl::StatusOr<std::vector<Tensor>> Await() {
    const MonitorLock lock(*monitor_);
    while (!is_answered_ && threading_.Now() < deadline) monitor_->Wait(deadline);
    if (!is_answered_) return RequestIsLate();
    if (failure_) return failure_.status();
    return std::move(outputs_);
  }

  // A reload does not change the version that a request was checked against.
  const std::shared_ptr<const ServedModel> model;
  const TensorMap inputs;
  const absl::Duration deadline;
  int64_t rows;  // 0 if the request runs alone. The queue's lock guards it.
  const std::string key;

 private:
  Threading& threading_;
  const std::unique_ptr<Monitor> monitor_ = threading_.NewMonitor();
  bool is_answered_ ABSL_GUARDED_BY(*monitor_) = false;
  Failure failure_ ABSL_GUARDED_BY(*monitor_);
  std::vector<Tensor> outputs_ ABSL_GUARDED_BY(*monitor_);
};

RequestQueue::RequestQueue(std::shared_ptr<Threading> threading, const QueueLimits& limits)
    : threading_(std::move(threading)), limits_(limits) {}

absl::StatusOr<std::unique_ptr<RequestQueue>> RequestQueue::Create(
    std::shared_ptr<Threading> threading, const QueueLimits& limits) {
  std::unique_ptr<RequestQueue> queue(new RequestQueue(std::move(threading), limits));
  const auto run = [self = queue.get()] {
    for (;;) {
      const Group group = self->TakeGroup();
      if (group.empty()) return;
      if (group.size() == 1) {
        self->RunAlone(*group[0]);
      } else if (!self->RunTogether(group)) {
        self->Separate(group);
      }
    }
  };
  while (std::ssize(queue->runners_) < limits.concurrency) {
    ABSL_ASSIGN_OR_RETURN(auto runner, queue->threading_->Spawn("runner", run));
    queue->runners_.push_back(std::move(runner));
  }
  return queue;
}

RequestQueue::~RequestQueue() {
  const MonitorLock lock(*monitor_);
  is_closed_ = true;
  monitor_->NotifyAll();
}

absl::StatusOr<std::vector<Tensor>> RequestQueue::Infer(std::shared_ptr<const ServedModel> model,
                                                        TensorMap inputs, absl::Duration deadline) {
  const auto request =
      std::make_shared<Pending>(*threading_, std::move(model), std::move(inputs), deadline);
  {
    const MonitorLock lock(*monitor_);
    if (std::ssize(waiting_) >= limits_.max_waiting)
      return absl::UnavailableError(
          absl::StrCat("the server is overloaded: ", limits_.max_waiting, " requests are waiting"));
    waiting_.push_back(request);
    monitor_->NotifyAll();
  }
  absl::StatusOr<std::vector<Tensor>> outputs = request->Await();
  if (absl::IsDeadlineExceeded(outputs.status())) {
    const MonitorLock lock(*monitor_);
    waiting_.remove(request);
  }
  return outputs;
}

RequestQueue::Group RequestQueue::TakeGroup() {
  const MonitorLock lock(*monitor_);
  while (waiting_.empty() && !is_closed_) monitor_->Wait();
  Group group;
  int64_t rows = 0;
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    const Pending& request = **next;
    if (!group.empty() &&
        (request.rows == 0 || rows == 0 || request.model != group[0]->model ||
         request.key != group[0]->key || rows + request.rows > limits_.max_batch)) {
      ++next;
      continue;
    }
    rows += request.rows;
    group.push_back(std::move(*next));
    next = waiting_.erase(next);
  }
  return group;
}

bool RequestQueue::RunTogether(const Group& group) {
  std::vector<TensorMap> requests;
  absl::Duration deadline = group[0]->deadline;
  for (const std::shared_ptr<Pending>& request : group) {
    requests.push_back(request->inputs);
    deadline = std::max(deadline, request->deadline);
  }
  absl::StatusOr<std::vector<std::vector<Tensor>>> results =
      group[0]->model->RunStacked(requests, deadline - threading_->Now());
  // One bad request fails the whole batch, and only a run of each tells which it was.
  if (!results.ok()) return false;
  CountRun(std::ssize(group));
  for (size_t i = 0; i < group.size(); ++i) group[i]->Answer(std::move((*results)[i]));
  return true;
}

void RequestQueue::Separate(const Group& group) {
  const MonitorLock lock(*monitor_);
  for (const std::shared_ptr<Pending>& request : group) request->rows = 0;
  waiting_.insert(waiting_.begin(), group.begin(), group.end());
  monitor_->NotifyAll();
}

void RequestQueue::RunAlone(Pending& request) {
  const absl::Duration left = request.deadline - threading_->Now();
  if (left <= absl::ZeroDuration()) return request.Answer(RequestIsLate());
  CountRun(/*batched_requests=*/0);
  request.Answer(request.model->session().Run(request.inputs, {.timeout = left}));
}

void RequestQueue::CountRun(int64_t batched_requests) {
  const MonitorLock lock(*monitor_);
  ++counts_.runs;
  counts_.batched_requests += batched_requests;
}

RequestQueue::Counts RequestQueue::counts() const {
  const MonitorLock lock(*monitor_);
  return {std::ssize(waiting_), counts_.runs, counts_.batched_requests};
}

}  // namespace temper
