#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

// Keeps the command and the bindings from overwriting files that the user still needs.
namespace temper {

// Whether two paths lead to one file, through any link or spelling. The file need not exist yet.
bool IsSameFile(const std::filesystem::path& a, const std::filesystem::path& b);

// Refuses to write `output` if that would destroy a file that the user still needs: one of
// `inputs`, or a file with contents that `is_of_kind` does not accept. `kind` names what the
// caller writes, as in "a case". Call this before the work starts.
absl::Status CheckOutput(const std::filesystem::path& output,
                         std::span<const std::filesystem::path> inputs, std::string_view kind,
                         absl::FunctionRef<bool(const std::filesystem::path&)> is_of_kind);

}  // namespace temper
