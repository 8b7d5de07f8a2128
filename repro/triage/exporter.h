#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "repro/triage/triage.h"

// Writes a case in forms that other tools can use, for `temper export`.
namespace temper {

// Writes model.onnx and a test_data_set_N for each run of a case with one graph. An output is
// the tensor that the step's `expect` gives, or else what the reference kernels compute in a
// process that `triage` starts. Returns false if some output could not be computed, and so has no
// file.
absl::StatusOr<bool> ExportTestData(const Case& c, const std::filesystem::path& folder,
                                    Triage& triage);

// Returns the source of a GoogleTest that holds the case and runs it with `RunCaseTest`. The test
// is named after `name`.
absl::StatusOr<std::string> GoogleTestFor(Case c, std::string_view name);

// Returns the lines that ONEDNN_VERBOSE prints about oneDNN's version and about each primitive that
// the case file at `path` creates when it is replayed in `build`. It returns no lines if the case
// creates no primitive.
absl::StatusOr<std::vector<std::string>> DescribePrimitives(const std::filesystem::path& path,
                                                            const Build& build);

}  // namespace temper
