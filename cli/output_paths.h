#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

// Keeps commands from overwriting files that the user still needs.
namespace temper {

// Whether two paths lead to one file, through any link or spelling. The file need not exist yet.
bool IsSameFile(const std::filesystem::path& a, const std::filesystem::path& b);

// Refuses to write `output` if that would destroy a file that the user still needs: one of
// `inputs`, or a file with contents that `is_of_kind` does not accept. `kind` names what the
// command writes, as in "a case". Commands call this before they start their work.
absl::Status CheckOutput(const std::filesystem::path& output,
                         std::span<const std::filesystem::path> inputs, std::string_view kind,
                         absl::FunctionRef<bool(const std::filesystem::path&)> is_of_kind);

// The file in `folder` to which `temper run` writes the model's output `index`.
std::filesystem::path ResultFile(const std::filesystem::path& folder, size_t index);

// Checks each of the `count` result files in `folder` as CheckOutput does. It also refuses to
// replace or add to the expected outputs of ONNX test data. `input_folder` is the folder from which
// the run reads its inputs, or empty.
absl::Status CheckResultFolder(const std::filesystem::path& folder, size_t count,
                               std::span<const std::filesystem::path> inputs,
                               const std::filesystem::path& input_folder);

}  // namespace temper
