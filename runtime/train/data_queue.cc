#include "runtime/train/data_queue.h"

#include <deque>

#include "runtime/base/failure.h"
#include "runtime/base/limits.h"
#include "runtime/base/process.h"
#include "runtime/base/status.h"
#include "runtime/base/threading.h"
#include "runtime/engine/engine.h"
#include "runtime/gpu/transfers.h"
#include "runtime/op/dispatch.h"
#include "runtime/session/shared_environment.h"
#include "runtime/train/batcher.h"
#include "runtime/train/dataset_examples.h"
#include "runtime/train/training_counts.h"

namespace temper {

// The queue's state and its reader threads. A reader claims the next slot under the lock, and fills
// it outside the lock. So the batches keep their order whichever reader finishes first.
//
// Readers never wait for the engine, so even an engine's task may wait for them.
class DataQueue::Core final : public ThreadOwner {
 public:
  Core(const SharedEnvironment& shared_environment, Batcher batcher, const QueueOptions& options)
      : threading_(shared_environment.threading),
        allocator_(shared_environment.allocator),
        gpu_(shared_environment.gpu),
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
    Slots dropped;  // Declared first, so that its batches are freed after the lock is released.
    const MonitorLock lock(*monitor_);
    if (closed_) return closed_.status();
    dropped.swap(slots_);
    next_ = batcher_.From(position);
    monitor_->NotifyAll();
    return absl::OkStatus();
  }

  void Close(const absl::Status& cause) {
    Slots dropped;
    {
      const MonitorLock lock(*monitor_);
      closed_.Update(
          Failure(cause.ok() ? WithReason(absl::FailedPreconditionError("the data queue is closed"),
                                          reasons::kClosed)
                             : cause));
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
  // The place of one batch in the queue. A reader shares the slot that it fills, so Reset can drop
  // the slot without waiting for that reader.
  struct Slot {
    BatchSpan span;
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

  // Waits for room, and adds a slot for the next batch. Returns null once the queue is closed.
  std::shared_ptr<Slot> Claim() {
    const MonitorLock lock(*monitor_);
    while (!closed_ && (slots_.size() >= capacity_ || !next_)) monitor_->Wait();
    if (closed_) return nullptr;
    slots_.push_back(std::make_shared<Slot>(*next_));
    next_ = batcher_.From(next_->end);
    return slots_.back();
  }

  absl::StatusOr<Batch> Fetch(BatchSpan span) const {
    ABSL_ASSIGN_OR_RETURN(TensorMap tensors, batcher_.Gather(span, allocator_.get()));
    Batch batch(std::move(tensors), span);
    batch.gpu_ = gpu_.get();
    for (const auto& [name, tensor] : batch.tensors_) {
      // Integers, such as labels and indices, are mostly read on the host, so they stay there.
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
  // The batch for the next slot, or nothing at the end of the data.
  std::optional<BatchSpan> next_ ABSL_GUARDED_BY(*monitor_);
  // What Pull returns once the queue is closed.
  Failure closed_ ABSL_GUARDED_BY(*monitor_);

  // A lock of its own, since the readers need `monitor_` in order to end while they are joined.
  const std::unique_ptr<Monitor> lifetime_ = threading_->NewMonitor();
  std::vector<std::unique_ptr<Thread>> readers_ ABSL_GUARDED_BY(*lifetime_);
  bool joined_ ABSL_GUARDED_BY(*lifetime_) = false;
};

absl::StatusOr<std::shared_ptr<DataQueue>> DataQueue::Create(const Runtime& runtime,
                                                             Dataset dataset,
                                                             QueueOptions options) {
  ABSL_RETURN_IF_ERROR(runtime.engine().fork_status());
  ABSL_ASSIGN_OR_RETURN(auto source, ExamplesOf(std::move(dataset)));
  return FromSource(runtime, std::move(source), options);
}

absl::StatusOr<std::shared_ptr<DataQueue>> DataQueue::FromSource(
    const Runtime& runtime, std::shared_ptr<const ExampleSource> source, QueueOptions options) {
  ABSL_RETURN_IF_ERROR(runtime.engine().fork_status());
  if (options.readers < 1 || options.readers > kMaxThreads)
    return Invalid("expected 1 to ", kMaxThreads, " readers, got ", options.readers);
  if (options.capacity < 1 || options.capacity > kMaxPrefetchedBatches)
    return Invalid("expected a capacity of 1 to ", kMaxPrefetchedBatches, ", got ",
                   options.capacity);
  ABSL_RETURN_IF_ERROR(CheckTrainingCount("the position", options.position));
  ABSL_ASSIGN_OR_RETURN(Batcher batcher, Batcher::FromSource(std::move(source), options.batches));
  auto core = std::make_shared<Core>(*runtime.shared_environment(), std::move(batcher), options);
  ABSL_RETURN_IF_ERROR(RegisterThreadOwner(core));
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
  ABSL_RETURN_IF_ERROR(CheckTrainingCount("the position", position));
  return core_->Reset(position);
}

void DataQueue::Close(const absl::Status& cause) {
  if (core_->fork().inherited()) return;
  core_->Close(cause);
  UnregisterThreadOwner(*core_);
}

}  // namespace temper
