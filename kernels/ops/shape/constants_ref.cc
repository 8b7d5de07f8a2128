#include <algorithm>

#include "kernels/common/simple_kernel.h"
#include "kernels/ops/shape/constants.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

KernelOr PrepareSource(const KernelRequest& request) {
  return SimpleKernel([pattern = request.params<ConstantParams>().pattern](const LaunchArgs& args) {
    const std::span<std::byte> y = args.outputs[0].mutable_bytes();
    std::ranges::copy(pattern.bytes(), y.begin());
    for (size_t filled = pattern.bytes().size(); filled < y.size(); filled *= 2) {
      std::ranges::copy(y.first(std::min(filled, y.size() - filled)), y.subspan(filled).begin());
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterConstantsRef(Registry& registry) {
  for (const char* op : {"Constant", "ConstantOfShape", "Shape", "Size"})
    registry.AddReference(op, PrepareSource);
}

}  // namespace temper
