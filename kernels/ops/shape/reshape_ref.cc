#include <algorithm>

#include "kernels/common/simple_kernel.h"
#include "runtime/op/registry.h"

namespace temper {
namespace {

KernelOr PrepareDropout(const KernelRequest& request) {
  return RealKernel(request, [has_ratio = request.has_input(1),
                              has_mode = request.has_input(2)](const RealArgs& args) {
    const bool training = has_mode && args.in[2][0] != 0;
    if (training && (!has_ratio || args.in[1][0] != 0))
      return Unsupported("training mode with a non-zero ratio is not supported");
    std::ranges::copy(args.in[0], args.out[0].begin());
    if (args.out.size() > 1) std::ranges::fill(args.out[1], 1);
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterReshapeRef(Registry& registry) {
  for (const char* op : {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"})
    registry.AddReference(op, CopyKernel);
  registry.AddReference("Dropout", PrepareDropout);
}

}  // namespace temper
