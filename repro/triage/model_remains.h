#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "repro/case/case.h"

// Tells the user of `temper reproduce` which data and names of a model a finding still holds.
namespace temper {

// Returns descriptions of the tensors and attributes, at any depth, whose values stand in a case or
// beside it. Small integer constants that only give a shape or axes count as structure, as do
// integer attributes of that size and the modes of ONNX's own operators.
std::vector<std::string> StoredData(const Case& c);

// What a finding's files still hold of the model that it came from.
struct ModelRemains {
  std::vector<std::string> data;  // As `StoredData` gives them.
  std::set<std::string> names;
};

// Reads back the case at `path` and every other file in its folder. The reports are searched for
// the names in `model_names`.
absl::StatusOr<ModelRemains> FindModelRemains(const std::filesystem::path& path,
                                              const std::set<std::string>& model_names);

}  // namespace temper
