#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace temper {

// The paths of the existing files in which a binary model keeps initializers and constants. There
// are none if `model` cannot be read.
std::set<std::string> ExternalDataFiles(const std::filesystem::path& model);

}  // namespace temper
