#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/session/session.h"

// ONNX test-data folders: a model.onnx beside folders test_data_set_N, which hold input_N.pb and
// output_N.pb.
namespace temper {

// `root` if it is such a folder, or else those below it, sorted.
absl::StatusOr<std::vector<std::filesystem::path>> FindTestFolders(
    const std::filesystem::path& root);

// Reads input_N.pb or input_N.npy for each port that has one.
absl::StatusOr<TensorMap> ReadInputFolder(const std::filesystem::path& folder,
                                          std::span<const Port> ports);

struct Closeness {
  // ONNX's own. Half types get at least two of their rounding steps.
  double relative = 1e-3;
  double absolute = 1e-7;
};

// Describes the first element that is not close.
std::optional<std::string> FindDifference(const Tensor& expected, const Tensor& actual,
                                          Closeness closeness);

// What differs from the stored outputs, if anything. An error means that the folder could not be
// run; it is Unimplemented for a model that needs what Temper lacks.
absl::StatusOr<std::optional<std::string>> CheckTestFolder(const std::filesystem::path& folder,
                                                           const std::shared_ptr<Runtime>& runtime,
                                                           SessionOptions options = {},
                                                           Closeness closeness = {});

}  // namespace temper
