#include "fuzz/targets/support/requirements.h"

#include <algorithm>

#include "absl/strings/match.h"

#include "kernels/testing/custom.h"
#include "kernels/testing/custom_inventory.h"
#include "runtime/base/status.h"
#include "runtime/graph/subgraph.h"
#include "sanitizers/seams/device_choice.h"

namespace temper {
namespace {

bool HasForeignOperator(const Graph& graph, const Registry& registry) {
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const bool is_foreign = absl::StrContains(node.op, '.') && !IsInternalOp(node.op) &&
                            !IsForTraining(node.op) && registry.FindOp(node.op) == nullptr;
    return is_foreign || std::ranges::any_of(SubgraphsOf(node), [&](const auto& entry) {
             return HasForeignOperator(*entry.second, registry);
           });
  });
}

}  // namespace

absl::Status CheckFuzzingSetUp(bool uses_cuda) {
  ABSL_RETURN_IF_ERROR(CheckCustomAdditions(*RegistryUnderTest(), GeneratorsUnderTest()));
  absl::Status gpu = uses_cuda ? OpenDevice(Device::kCuda).status() : absl::OkStatus();
  if (gpu.ok()) return gpu;
  return absl::UnavailableError(absl::StrCat("cannot fuzz on a real GPU: ", gpu.message()));
}

bool NeedsAnotherProject(const Case& c, const Registry& registry) {
  return c.is_valid() && std::ranges::any_of(c.graphs, [&](const auto& entry) {
           return HasForeignOperator(entry.second.graph, registry);
         });
}

}  // namespace temper
