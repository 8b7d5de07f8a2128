#include "kernels/backends/highway/target.h"

#include "absl/strings/match.h"
#include "hwy/targets.h"

#include "kernels/backends/onednn/version.h"
#include "kernels/common/vendor_scope.h"
#include "runtime/base/status.h"

namespace temper {

int64_t VectorTarget() {
  static const int64_t target = []() -> int64_t {
    const VendorScope vendor;
    const std::string isa = OneDnnIsa();
    const int64_t supported = hwy::SupportedTargets();
    const bool wide = absl::StartsWith(isa, "AVX512") || absl::StartsWith(isa, "AVX10");
    if (wide && (supported & HWY_AVX3) != 0) return HWY_AVX3;
    return (wide || absl::StartsWith(isa, "AVX2")) && (supported & HWY_AVX2) != 0
               ? HWY_AVX2
               : HWY_STATIC_TARGET;
  }();
  return target;
}

absl::Status RequireVectorFloats(const KernelRequest& request) {
  if (request.output().dtype() != DType::kFloat32 || request.type(0).dtype() != DType::kFloat32)
    return Unsupported("the input or the output is not fp32");
  if (request.output().empty() || request.type(0).empty())
    return Unsupported("an operand is empty");
  return absl::OkStatus();
}

}  // namespace temper
