#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/session/inputs.h"

namespace temper {

// What feeds one input of a model. Its elements must not change.
struct Column {
  Tensor rows;  // The first axis counts the examples.
  std::optional<DType> as;
  double scale = 1;
};

using Dataset = std::map<std::string, Column, std::less<>>;

struct BatchOptions {
  int64_t batch_size = 1;
  int64_t epochs = 0;  // 0 means no end.
  bool shuffle = false;
  uint64_t seed = 0;
  bool whole_batches = false;  // A shorter one at the end of an epoch is left out.
};

// Cuts a data set into batches. A position counts the examples before it, over all epochs, and
// alone decides what comes next. Checkpoints depend on the order, so it never changes. Immutable.
class Batcher {
 public:
  static absl::StatusOr<Batcher> Create(Dataset dataset, BatchOptions options);

  int64_t examples() const { return examples_; }

  struct Span {
    int64_t begin;
    int64_t end;
  };
  // The first batch from `position` on, unless the data has ended.
  std::optional<Span> From(int64_t position) const;

  int64_t RowAt(int64_t position) const;
  absl::StatusOr<TensorMap> Gather(Span span, Allocator* allocator = nullptr) const;

 private:
  Batcher(Dataset dataset, BatchOptions options, int64_t examples)
      : dataset_(std::move(dataset)), options_(options), examples_(examples) {}

  Dataset dataset_;
  BatchOptions options_;
  int64_t examples_;
};

}  // namespace temper
