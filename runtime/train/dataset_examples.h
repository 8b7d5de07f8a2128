#pragma once

#include <memory>

#include "runtime/train/data_queue.h"

namespace temper {

// Returns the examples of a data set in memory, converted and scaled as its columns say. It checks
// the data set as DataQueue::Create documents.
absl::StatusOr<std::shared_ptr<const ExampleSource>> ExamplesOf(Dataset dataset);

}  // namespace temper
