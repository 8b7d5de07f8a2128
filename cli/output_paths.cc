#include "cli/output_paths.h"

#include <system_error>

#include "repro/oracles/test_data.h"
#include "runtime/base/output_check.h"
#include "runtime/base/status.h"
#include "runtime/onnx/tensor_file.h"

namespace temper {

namespace fs = std::filesystem;

fs::path ResultFile(const fs::path& folder, size_t index) {
  return folder / absl::StrCat("output_", index, ".pb");
}

namespace {

bool HoldsAValue(const fs::path& path) {
  return std::ranges::any_of(
      std::array{ValueKind::kTensor, ValueKind::kSequence, ValueKind::kOptionalTensor},
      [&](ValueKind kind) { return ReadValueFile(path, {.kind = kind}).ok(); });
}

}  // namespace

absl::Status CheckResultFolder(const fs::path& folder, size_t count,
                               std::span<const fs::path> inputs, const fs::path& input_folder) {
  // Outputs that lie beside inputs are what `temper check` expects, not an earlier run's results.
  const auto holds_test_data = [&](const fs::path& candidate) {
    const auto numbered = FindNumberedTensors(candidate, "input");
    return !numbered.ok() || !numbered->empty() ||
           candidate.filename().string().starts_with("test_data_set_") ||
           (!input_folder.empty() && IsSameFile(candidate, input_folder));
  };
  std::error_code error;
  const fs::path real_folder = fs::canonical(folder, error);
  for (size_t i = 0; i < count; ++i) {
    const fs::path file = ResultFile(folder, i);
    ABSL_RETURN_IF_ERROR(CheckOutput(file, inputs, "a tensor", HoldsAValue));
    const fs::path real_file = fs::canonical(file, error);
    if (!error && (holds_test_data(real_folder) || holds_test_data(real_file.parent_path())))
      return Invalid(file.string(),
                     ": writing it would overwrite an expected output of test data; "
                     "choose another folder, or remove the file");
  }
  // Beside output_0.npy, a new output_0.pb would replace nothing, but would count as expected too.
  const auto expected = FindNumberedTensors(folder, "output");
  if (expected.ok() && !expected->empty() && holds_test_data(real_folder))
    return Invalid(expected->begin()->second.string(),
                   " is an expected output of test data; choose another folder for the results");
  return absl::OkStatus();
}

}  // namespace temper
