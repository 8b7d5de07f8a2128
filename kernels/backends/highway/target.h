#pragma once

// Chooses among the three instruction sets for which vector code is compiled: AVX-512, AVX2 and the
// baseline. Include this before any of Highway's headers.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2 | HWY_EMU128 | HWY_SCALAR))

#include <cstdint>

#include "hwy/detect_targets.h"

#include "kernels/common/simple_kernel.h"
#include "runtime/op/registry.h"

namespace temper {

// Returns the widest Highway target that both the CPU and ONEDNN_MAX_CPU_ISA allow, so that one
// setting governs all tuned code.
int64_t VectorTarget();

template <typename Function>
Function* ChooseVectorCode(std::type_identity_t<Function*> avx512,
                           std::type_identity_t<Function*> avx2, Function* baseline) {
  if (VectorTarget() == HWY_AVX3 && avx512 != nullptr) return avx512;
  return VectorTarget() == HWY_AVX2 && avx2 != nullptr ? avx2 : baseline;
}

// Gives the address of the version of `function` that Highway compiled for VectorTarget().
#define TEMPER_VECTOR_CODE(function)                                     \
  ChooseVectorCode(HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), \
                   &HWY_STATIC_DISPATCH(function))

// Declines a node unless its first input and its first output are fp32 and not empty.
absl::Status RequireVectorFloats(const KernelRequest& request);

inline void AddHighwayKernel(Registry& registry, std::string_view op,
                             KernelOr (*prepare)(const KernelRequest&)) {
  registry.AddKernel({op, "highway", KernelTier::kTuned, prepare});
}

}  // namespace temper
