#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/base/status.h"
#include "runtime/graph/graph.h"
#include "runtime/train/example_set.h"

// Finds and reads the labeled examples of a classifier.
namespace temper {

namespace reasons {
// Several files of a folder have the name of one part of a data set.
inline constexpr std::string_view kAmbiguousDataFile = "ambiguous_data_file";
}  // namespace reasons

// The parts of a data set, with the names that MNIST gives their files.
enum class DataPart : uint8_t {
  kExamples,      // train*images*
  kLabels,        // train*labels*
  kTestExamples,  // t10k*images* or test*images*
  kTestLabels,    // t10k*labels* or test*labels*
};

// Returns the path of the file in `folder` that holds `part`, or an empty text if there is none.
// NAME and a NAME.gz with the same contents count as one file. Any other choice between files is
// refused with reasons::kAmbiguousDataFile, and the message lists them.
absl::StatusOr<std::string> FindDataFile(const std::filesystem::path& folder, DataPart part);

// Reads two files into examples for the inputs `input.name` and kLabelsInput. `input` must
// declare its type. The examples get its shape and element type, and must be finite. They are
// multiplied by `scale`, where 0 means 1/255 for bytes that feed a floating-point input, and
// otherwise 1. The labels must be whole numbers from 0 on. Errors name the file.
absl::StatusOr<ExampleSet> ReadLabeledExamples(const Port& input, const std::string& examples,
                                               const std::string& labels, double scale);

}  // namespace temper
