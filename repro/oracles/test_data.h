#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/session/session.h"

// ONNX test-data folders: a model.onnx beside folders test_data_set_N, which hold input_N.pb and
// output_N.pb.
namespace temper {

// `root` if it is such a folder, or else those below it, sorted.
absl::StatusOr<std::vector<std::filesystem::path>> FindTestFolders(
    const std::filesystem::path& root);

// The files input_N.pb and input_N.npy of a folder, or output_N.*, each after its N, in order.
absl::StatusOr<std::set<std::pair<size_t, std::filesystem::path>>> FindNumberedTensors(
    const std::filesystem::path& folder, std::string_view role);

// Reads input_N.pb and input_N.npy. A tensor that has an input's name is that input. Any other is
// the Nth of `ports`, or the Nth of both kinds if the numbers go beyond `ports`.
absl::StatusOr<TensorMap> ReadInputFolder(const std::filesystem::path& folder,
                                          std::span<const Port> ports,
                                          std::span<const Port> optional_ports = {});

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
