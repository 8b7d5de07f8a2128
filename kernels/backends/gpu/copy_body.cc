#include "kernels/backends/gpu/copy_body.h"

namespace temper {
namespace {

template <int kWidth>
TEMPER_HOST_DEVICE void CopyNeighbors(const ElementOperands& operands, const CopyParams& params,
                                      int64_t index) {
  int64_t offsets[2] = {params.first[0], params.first[1]};
  params.walk.Locate(index, offsets);
  MoveElements<kWidth>(operands.in[0], offsets[0], operands.out[0], offsets[1]);
}

}  // namespace

TEMPER_ELEMENT_KERNEL(kCopyElements, CopyParams, CopyNeighbors<1>)
TEMPER_ELEMENT_KERNEL(kCopyQuads, CopyParams, CopyNeighbors<kQuad>)

}  // namespace temper
