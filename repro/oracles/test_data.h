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

// Reads and checks ONNX test folders. A test folder holds a model.onnx, and folders test_data_set_N
// with the files input_N.pb and output_N.pb.
namespace temper {

// Returns the test folders at or below `root`, sorted. Finding none is an error.
absl::StatusOr<std::vector<std::filesystem::path>> FindTestFolders(
    const std::filesystem::path& root);

// Returns the folder's files ROLE_N.pb and ROLE_N.npy, each paired with its N. `role` is "input" or
// "output".
absl::StatusOr<std::set<std::pair<size_t, std::filesystem::path>>> FindNumberedTensors(
    const std::filesystem::path& folder, std::string_view role);

// Reads input_N.pb and input_N.npy. A tensor that is named after an input is bound to that input.
// Any other tensor is bound to the Nth of `ports`. If some N is too large for that, N counts the
// required and the optional inputs together, in the model's order.
absl::StatusOr<TensorMap> ReadInputFolder(const std::filesystem::path& folder,
                                          std::span<const Port> ports,
                                          std::span<const Port> optional_ports = {});

// An element may differ by absolute + relative * |expected|.
struct Closeness {
  // The defaults are those of ONNX's own tests. Half types are allowed at least two epsilons.
  double relative = 1e-3;
  double absolute = 1e-7;
};

// Describes the first element that is not close, or returns nothing if all are.
std::optional<std::string> FindDifference(const Tensor& expected, const Tensor& actual,
                                          Closeness closeness);

// Runs a test folder, and describes the first difference from its stored outputs, if any. An error
// means that the folder could not be run; it is Unimplemented if the model needs what Temper lacks.
absl::StatusOr<std::optional<std::string>> CheckTestFolder(const std::filesystem::path& folder,
                                                           const std::shared_ptr<Runtime>& runtime,
                                                           SessionOptions options = {},
                                                           Closeness closeness = {});

}  // namespace temper
