#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/train/checkpoint.h"
#include "runtime/train/data_queue.h"

namespace temper {

// The name of a classifier's labels in a batch, and of the model's input that takes them.
inline constexpr const char* kLabelsInput = "temper/labels";

// Examples that have been read from files, with what a run must know of them.
struct ExampleSet {
  std::shared_ptr<const ExampleSource> examples;
  // Digests of the contents, by which a checkpoint knows them wherever their files lie.
  TrainingOrigin origin;
  int64_t largest_label = -1;  // Negative if there are no labels.
  // If the files' labels are names: those, sorted. A label in a batch is an index among them.
  std::vector<std::string> class_names;
};

struct TrainingData {
  ExampleSet training;
  ExampleSet test;  // Its `examples` are null if there is no test set.
};

}  // namespace temper
