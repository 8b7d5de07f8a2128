#include "kernels/backends/highway/pairs.h"
#include "kernels/ops/elementwise/binary.h"

namespace temper {
namespace {

template <PairFunction kFunction>
KernelOr PreparePair(const KernelRequest& request) {
  return PairKernel(request, request.params<BinaryParams>().shapes.aligned, kFunction);
}

}  // namespace

void RegisterBinaryHighway(Registry& registry) {
  AddHighwayKernel(registry, "Min", PreparePair<PairFunction::kMin>);
  AddHighwayKernel(registry, "Max", PreparePair<PairFunction::kMax>);
  AddHighwayKernel(registry, "PRelu", PreparePair<PairFunction::kPRelu>);
}

}  // namespace temper
