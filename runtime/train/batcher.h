#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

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
  static absl::StatusOr<Batcher> FromSource(std::shared_ptr<const ExampleSource> source,
                                            BatchOptions options);

  // The number of examples in one epoch.
  int64_t examples() const { return examples_; }

  // Returns the first batch at or after `position`, or nothing if the data has ended.
  std::optional<BatchSpan> From(int64_t position) const;

  // Returns the row of the data set that comes at `position`.
  int64_t RowAt(int64_t position) const;
  std::vector<int64_t> RowsOf(BatchSpan span) const;

  // Copies the examples of `span`, which is not empty, into new tensors, converted and scaled.
  absl::StatusOr<TensorMap> Gather(BatchSpan span, Allocator* allocator = nullptr) const {
    return source_->Gather(RowsOf(span), allocator);
  }

 private:
  Batcher(std::shared_ptr<const ExampleSource> source, BatchOptions options, int64_t examples)
      : source_(std::move(source)), options_(options), examples_(examples) {}

  std::shared_ptr<const ExampleSource> source_;
  BatchOptions options_;
  int64_t examples_;
};

}  // namespace temper
