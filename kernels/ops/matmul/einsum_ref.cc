#include "kernels/common/simple_kernel.h"
#include "kernels/ops/matmul/einsum.h"
#include "runtime/op/registry.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

KernelOr PrepareEinsum(const KernelRequest& request) {
  return NumericKernel(request, [p = request.params<EinsumParams>()]<typename Wide>(
                                    const WideArgs<Wide>& args) {
    int64_t products = 1;
    for (const int64_t extent : p.space) products *= extent;
    std::vector<StridedCursor> factors;
    factors.reserve(p.input_strides.size());
    for (const Dims& strides : p.input_strides) factors.emplace_back(p.space, strides);
    for (StridedCursor target(p.space, p.output_strides); products > 0; --products, target.Next()) {
      Wide product = 1;
      for (size_t i = 0; i < factors.size(); factors[i++].Next())
        product *= args.in[i][factors[i].offset()];
      args.out[0][target.offset()] += product;
    }
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterEinsumRef(Registry& registry) { registry.AddReference("Einsum", PrepareEinsum); }

}  // namespace temper
