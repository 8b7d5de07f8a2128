#include "kernels/backends/gpu/copy_body.h"

namespace temper {
namespace {

TEMPER_HOST_DEVICE void CopyElement(const ElementOperands& operands, const CopyParams& params,
                                    int64_t index) {
  int64_t offsets[2] = {params.first[0], params.first[1]};
  params.walk.Locate(index, offsets);
  MoveElement(operands.in[0], offsets[0], operands.out[0], offsets[1]);
}

TEMPER_HOST_DEVICE void PickElement(const ElementOperands& operands, const PickParams& params,
                                    int64_t index) {
  const GpuArray& indices = operands.in[1];
  const int64_t slot = index / params.inner % params.indices;
  int64_t picked = indices.element_bytes == 4 ? ElementAt<int32_t>(indices, slot)
                                              : ElementAt<int64_t>(indices, slot);
  if (picked < 0) picked += params.extent;
  const int64_t row = index / params.inner / params.indices;
  MoveElement(operands.in[0], (row * params.extent + picked) * params.inner + index % params.inner,
              operands.out[0], index);
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kCopyElements, CopyParams, CopyElement)
TEMPER_ELEMENT_KERNEL(kPickElements, PickParams, PickElement)

}  // namespace temper
