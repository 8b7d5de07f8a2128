#include <algorithm>

#include "kernels/builtin.h"
#include "repro/test_data.h"
#include "runtime/onnx/model.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// The loader refuses only types that Temper lacks, so whatever loads and has known operators is
// ours to get right.
bool IsInScope(const std::filesystem::path& folder, const Registry& registry) {
  const absl::StatusOr<Graph> graph = LoadModel(folder / "model.onnx");
  if (!graph.ok()) {
    EXPECT_THAT(graph, IsUnsupported("supported"));
    return false;
  }
  // These expect NumPy's random numbers, which the specification does not prescribe.
  const std::string name = folder.filename();
  if (name.starts_with("test_training_dropout") && name.find("zero_ratio") == std::string::npos)
    return false;
  return std::ranges::all_of(graph->nodes,
                             [&](const Node& node) { return registry.FindOp(node.op) != nullptr; });
}

class Conformance : public ::testing::TestWithParam<KernelTier> {};

TEST_P(Conformance, OnnxTestsOfOurOperatorsPass) {
  const auto runtime = MakeRuntime({.threads = 2});
  int checked = 0;
  const auto folders = FindTestFolders(TEMPER_ONNX_TEST_DATA).value();
  for (const std::filesystem::path& folder : folders) {
    if (!IsInScope(folder, runtime->environment().registry)) continue;
    EXPECT_THAT(CheckTestFolder(folder, runtime, {.kernels = GetParam()}),
                IsOkAndHolds(std::nullopt))
        << folder;
    ++checked;
  }
  EXPECT_GE(checked, 386);
}

INSTANTIATE_TEST_SUITE_P(, Conformance,
                         ::testing::Values(KernelTier::kTuned, KernelTier::kReference),
                         [](const auto& test) { return test.index == 0 ? "Tuned" : "Reference"; });

}  // namespace
}  // namespace temper
