#pragma once

#include <filesystem>

#include "cli/flags.h"
#include "runtime/graph/graph.h"
#include "runtime/train/batcher.h"

namespace temper {

// The name under which a data set has its labels.
inline constexpr const char* kLabels = "temper/labels";

// The flags that name a classifier's examples.
class DataFlags {
 public:
  void Declare(Flags& flags);

  struct Sets {
    Dataset training;
    Dataset test;                              // May be empty.
    std::vector<std::filesystem::path> files;  // That were read.
  };
  // In the type and shape of `input`. Errors name the file.
  absl::StatusOr<Sets> Read(const Port& input) const;

 private:
  absl::StatusOr<Dataset> ReadSet(const Port& input, const std::string& examples,
                                  const std::string& labels) const;

  std::string data_, labels_, test_data_, test_labels_;
  double scale_ = 0;
};

}  // namespace temper
