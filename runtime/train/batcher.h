#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "runtime/train/data_queue.h"

namespace temper {

class Allocator;

// Cuts a data set into batches, on the caller's thread. data_queue.h explains positions.
// Checkpoints store a position, so the order of the examples must never change between releases.
// A batcher is immutable, and so thread-safe.
class Batcher {
 public:
  // Checks the data set and the options as DataQueue::Create documents.
  static absl::StatusOr<Batcher> Create(Dataset dataset, BatchOptions options);

  // The number of examples in one epoch.
  int64_t examples() const { return examples_; }

  // Returns the first batch at or after `position`, or nothing if the data has ended.
  std::optional<BatchSpan> From(int64_t position) const;

  // Returns the row of the data set that comes at `position`.
  int64_t RowAt(int64_t position) const;

  // Copies the examples of `span`, which is not empty, into new tensors, converted and scaled.
  absl::StatusOr<TensorMap> Gather(BatchSpan span, Allocator* allocator = nullptr) const;

 private:
  Batcher(Dataset dataset, BatchOptions options, int64_t examples)
      : dataset_(std::move(dataset)), options_(options), examples_(examples) {}

  Dataset dataset_;
  BatchOptions options_;
  int64_t examples_;
};

}  // namespace temper
