#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "absl/status/status.h"

// The files to which `temper run` writes its results.
namespace temper {

// The file in `folder` to which `temper run` writes the model's output `index`.
std::filesystem::path ResultFile(const std::filesystem::path& folder, size_t index);

// Checks each of the `count` result files in `folder` as CheckOutput does. It also refuses to
// replace or add to the expected outputs of ONNX test data. `input_folder` is the folder from which
// the run reads its inputs, or empty.
absl::Status CheckResultFolder(const std::filesystem::path& folder, size_t count,
                               std::span<const std::filesystem::path> inputs,
                               const std::filesystem::path& input_folder);

}  // namespace temper
