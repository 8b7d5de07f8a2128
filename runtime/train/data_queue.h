#pragma once

#include <memory>

#include "runtime/session/runtime.h"
#include "runtime/train/batcher.h"

namespace temper {

// The inputs of one step.
class Batch {
 public:
  Batch() = default;
  explicit Batch(TensorMap tensors, std::optional<Batcher::Span> span = std::nullopt)
      : tensors_(std::move(tensors)), span_(span) {}

  // On the host. Their elements must not change.
  const TensorMap& tensors() const { return tensors_; }
  // Where it lies in the data, if it comes from a queue.
  const std::optional<Batcher::Span>& span() const { return span_; }

 private:
  friend class DataQueue;
  friend class Trainer;

  TensorMap tensors_;
  std::optional<Batcher::Span> span_;
  const Gpu* gpu_ = nullptr;  // Which the copies keep alive.
  TensorMap gpu_copies_;
};

struct QueueOptions {
  BatchOptions batches;
  int readers = 1;
  int capacity = 2;  // How many batches are ready or being read.
  int64_t position = 0;
};

// Batches in the Batcher's order, which reader threads prepare ahead of time, and on a GPU upload.
// It uses a runtime's memory, and lives on when that is closed. Thread-safe.
class DataQueue {
 public:
  static absl::StatusOr<std::shared_ptr<DataQueue>> Create(const Runtime& runtime, Dataset dataset,
                                                           QueueOptions options);
  ~DataQueue();

  // Waits for the next batch. After the last it gives OutOfRange. A reader's error comes in the
  // place of its batch, and stays until a Reset.
  absl::StatusOr<Batch> Pull();

  // Forgets what has been read, and goes on from `position`.
  absl::Status Reset(int64_t position = 0);

  // Stops and joins the readers. Every Pull, also one that is waiting, then gives the first
  // `reason`.
  void Close(const absl::Status& reason = absl::OkStatus());

 private:
  class Core;

  explicit DataQueue(std::shared_ptr<Core> core) : core_(std::move(core)) {}

  const std::shared_ptr<Core> core_;
};

}  // namespace temper
