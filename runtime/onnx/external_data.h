#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace temper {

// Returns the paths of the existing files in which the binary model `model` keeps external data.
// The set is empty if the model cannot be read.
std::set<std::string> ExternalDataFiles(const std::filesystem::path& model);

}  // namespace temper
