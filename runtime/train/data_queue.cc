#include "runtime/train/data_queue.h"

#include <deque>

#include "absl/status/status_macros.h"

#include "runtime/base/failure.h"
#include "runtime/base/limits.h"
#include "runtime/base/process.h"
#include "runtime/base/status.h"
#include "runtime/op/dispatch.h"

namespace temper {
namespace {

absl::Status CheckPosition(int64_t position) {
  return position >= 0 && position <= kMaxTrainingCount
             ? absl::OkStatus()
             : Invalid("the position is ", position, "; expected 0 to 2^62");
}

}  // namespace

// Readers never wait for the engine, so any thread may wait for them.
class DataQueue::Core final : public ThreadOwner {
 public:
  Core(const Facilities& facilities, Batcher batcher, const QueueOptions& options)
      : threading_(facilities.threading),
        allocator_(facilities.allocator),
        gpu_(facilities.gpu),
        batcher_(std::move(batcher)),
        capacity_(options.capacity),
        next_(batcher_.From(options.position)) {}

  absl::Status Start(int readers) {
    const MonitorLock lock(*lifetime_);
    while (std::ssize(readers_) < readers && !joined_) {
      ABSL_ASSIGN_OR_RETURN(auto thread, threading_->Spawn("reader", [this] { Read(); }));
      readers_.push_back(std::move(thread));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Batch> Pull() {
    const MonitorLock lock(*monitor_);
    while (!closed_ && (slots_.empty() ? next_.has_value() : !slots_.front()->ready))
      monitor_->Wait();
    if (closed_) return closed_.status();
    if (slots_.empty()) return absl::OutOfRangeError("the data has ended");
    if (slots_.front()->failure) return slots_.front()->failure.status();
    Batch batch = std::move(slots_.front()->batch);
    slots_.pop_front();
    monitor_->NotifyAll();
    return batch;
  }

  absl::Status Reset(int64_t position) {
    Slots dropped;  // After the lock is released.
    const MonitorLock lock(*monitor_);
    if (closed_) return closed_.status();
    dropped.swap(slots_);
    next_ = batcher_.From(position);
    monitor_->NotifyAll();
    return absl::OkStatus();
  }

  void Close(const absl::Status& reason) {
    Slots dropped;
    {
      const MonitorLock lock(*monitor_);
      closed_.Update(Failure(
          reason.ok() ? WithReason(absl::FailedPreconditionError("the data queue is closed"),
                                   reasons::kClosed)
                      : reason));
      dropped.swap(slots_);
      monitor_->NotifyAll();
    }
    const MonitorLock lock(*lifetime_);
    joined_ = true;
    readers_.clear();
  }

  bool ShutDown() override {
    Close(absl::OkStatus());
    return true;
  }
  bool IsIdle() const override { return true; }

  const ForkCheck& fork() const { return fork_; }

 private:
  // A reader shares the one that it fills, so after a Reset its batch goes nowhere.
  struct Slot {
    Batcher::Span span;
    bool ready = false;
    Batch batch;
    Failure failure;
  };
  using Slots = std::deque<std::shared_ptr<Slot>>;

  void Read() {
    while (const std::shared_ptr<Slot> slot = Claim()) {
      absl::StatusOr<Batch> batch = Fetch(slot->span);
      const MonitorLock lock(*monitor_);
      slot->failure = Failure(InContext(batch.status(), "the data queue"));
      slot->batch = std::move(batch).value_or(Batch());
      slot->ready = true;
      monitor_->NotifyAll();
    }
  }

  // Null once the queue is closed.
  std::shared_ptr<Slot> Claim() {
    const MonitorLock lock(*monitor_);
    while (!closed_ && (slots_.size() >= capacity_ || !next_)) monitor_->Wait();
    if (closed_) return nullptr;
    slots_.push_back(std::make_shared<Slot>(*next_));
    next_ = batcher_.From(next_->end);
    return slots_.back();
  }

  absl::StatusOr<Batch> Fetch(Batcher::Span span) const {
    ABSL_ASSIGN_OR_RETURN(TensorMap tensors, batcher_.Gather(span, allocator_.get()));
    Batch batch(std::move(tensors), span);
    batch.gpu_ = gpu_.get();
    for (const auto& [name, tensor] : batch.tensors_) {
      // Integers are mostly read on the host.
      if (gpu_ == nullptr || !IsFloat(tensor.dtype()) || tensor.type().empty()) continue;
      ABSL_ASSIGN_OR_RETURN(batch.gpu_copies_[name], CopyToGpu(tensor, *gpu_));
    }
    return batch;
  }

  const std::shared_ptr<Threading> threading_;
  const std::shared_ptr<Allocator> allocator_;
  const std::shared_ptr<Gpu> gpu_;
  const Batcher batcher_;
  const size_t capacity_;
  const ForkCheck fork_;

  const std::unique_ptr<Monitor> monitor_ = threading_->NewMonitor();
  Slots slots_ ABSL_GUARDED_BY(*monitor_);
  std::optional<Batcher::Span> next_ ABSL_GUARDED_BY(*monitor_);
  Failure closed_ ABSL_GUARDED_BY(*monitor_);

  const std::unique_ptr<Monitor> lifetime_ = threading_->NewMonitor();
  std::vector<std::unique_ptr<Thread>> readers_ ABSL_GUARDED_BY(*lifetime_);
  bool joined_ ABSL_GUARDED_BY(*lifetime_) = false;
};

absl::StatusOr<std::shared_ptr<DataQueue>> DataQueue::Create(const Runtime& runtime,
                                                             Dataset dataset,
                                                             QueueOptions options) {
  ABSL_RETURN_IF_ERROR(runtime.engine().fork_status());
  if (options.readers < 1 || options.readers > kMaxThreads)
    return Invalid("expected 1 to ", kMaxThreads, " readers, got ", options.readers);
  if (options.capacity < 1 || options.capacity > kMaxPrefetchedBatches)
    return Invalid("expected a capacity of 1 to ", kMaxPrefetchedBatches, ", got ",
                   options.capacity);
  ABSL_RETURN_IF_ERROR(CheckPosition(options.position));
  ABSL_ASSIGN_OR_RETURN(Batcher batcher, Batcher::Create(std::move(dataset), options.batches));
  auto core = std::make_shared<Core>(*runtime.facilities(), std::move(batcher), options);
  ABSL_RETURN_IF_ERROR(Enrol(core));
  std::shared_ptr<DataQueue> queue(new DataQueue(std::move(core)));
  ABSL_RETURN_IF_ERROR(queue->core_->Start(options.readers));
  return queue;
}

DataQueue::~DataQueue() { Close(); }

absl::StatusOr<Batch> DataQueue::Pull() {
  ABSL_RETURN_IF_ERROR(core_->fork().status());
  return core_->Pull();
}

absl::Status DataQueue::Reset(int64_t position) {
  ABSL_RETURN_IF_ERROR(core_->fork().status());
  ABSL_RETURN_IF_ERROR(CheckPosition(position));
  return core_->Reset(position);
}

void DataQueue::Close(const absl::Status& reason) {
  if (core_->fork().inherited()) return;
  core_->Close(reason);
  Withdraw(*core_);
}

}  // namespace temper
