#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "runtime/base/limits.h"
#include "runtime/gpu/element_kernel.h"

// What the bodies of Temper's own GPU kernels share. A body is a function that computes one
// element. Each *_body.cc is compiled twice: by nvcc for the GPU, and like any other file for the
// simulator, where the sanitizers check its index arithmetic.
#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define TEMPER_HOST_DEVICE __host__ __device__

// Defines the kernel `name`, which calls `body(operands, params, i)` for each i below
// `operands.count`. The driver finds the launching function by the kernel's name.
#define TEMPER_ELEMENT_KERNEL(name, Params, body)                                           \
  __global__ void name##OnGpu(const __grid_constant__ ElementOperands operands,             \
                              const __grid_constant__ Params params) {                      \
    const int64_t step = int64_t{gridDim.x} * blockDim.x;                                   \
    for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < operands.count;    \
         i += step)                                                                         \
      body(operands, params, i);                                                            \
  }                                                                                         \
  extern "C" void temper_##name(const ElementOperands* operands, const void* params,        \
                                void* stream) {                                             \
    /* Fixed: only a real GPU has a grid, and this one fills any. */                        \
    const dim3 blocks(std::min<int64_t>((operands->count + 255) / 256, 65536));             \
    const auto queue = static_cast<cudaStream_t>(stream);                                   \
    name##OnGpu<<<blocks, 256, 0, queue>>>(*operands, *static_cast<const Params*>(params)); \
  }
#else
#define TEMPER_HOST_DEVICE

#define TEMPER_ELEMENT_KERNEL(name, Params, body)                                       \
  const TypedKernel<Params> name = {                                                    \
      {#name, sizeof(Params), [](const ElementOperands& operands, const void* params) { \
         for (int64_t i = 0; i < operands.count; ++i)                                   \
           body(operands, *static_cast<const Params*>(params), i);                      \
       }}};
#endif

namespace temper {

// A kernel with the type of its parameters, so that LaunchOn can check them.
template <typename Params>
struct TypedKernel {
  ElementKernel untyped;
};

#ifdef __CUDACC__
using GpuFloat16 = __half;
using GpuBFloat16 = __nv_bfloat16;
#else
using GpuFloat16 = _Float16;
using GpuBFloat16 = __bf16;
#endif

template <typename T>
TEMPER_HOST_DEVICE T& ElementAt(const GpuArray& array, int64_t index) {
  return reinterpret_cast<T*>(array.data)[index];
}

// These two take an array of fp32, fp16 or bf16.
TEMPER_HOST_DEVICE inline float LoadFloat(const GpuArray& array, int64_t index) {
  if (array.format == GpuArray::Format::kFloat32) return ElementAt<float>(array, index);
  return array.format == GpuArray::Format::kFloat16
             ? static_cast<float>(ElementAt<GpuFloat16>(array, index))
             : static_cast<float>(ElementAt<GpuBFloat16>(array, index));
}

TEMPER_HOST_DEVICE inline void StoreFloat(const GpuArray& array, int64_t index, float value) {
  if (array.format == GpuArray::Format::kFloat32) {
    ElementAt<float>(array, index) = value;
  } else if (array.format == GpuArray::Format::kFloat16) {
    ElementAt<GpuFloat16>(array, index) = static_cast<GpuFloat16>(value);
  } else {
    ElementAt<GpuBFloat16>(array, index) = static_cast<GpuBFloat16>(value);
  }
}

// Device code cannot call std::min.
TEMPER_HOST_DEVICE inline int64_t Smaller(int64_t a, int64_t b) { return a < b ? a : b; }

TEMPER_HOST_DEVICE inline bool IsNanFloat(float x) { return !(fabsf(x) >= 0); }

TEMPER_HOST_DEVICE inline float GeluOf(float x) { return x / 2 * erfcf(-0.707106781F * x); }

template <typename Bits>
TEMPER_HOST_DEVICE void MoveBits(const GpuArray& from, int64_t source, const GpuArray& to,
                                 int64_t target) {
  ElementAt<Bits>(to, target) = from.data == nullptr ? 0 : ElementAt<Bits>(from, source);
}

// Copies one element of any type. An absent source gives zero.
TEMPER_HOST_DEVICE inline void MoveElement(const GpuArray& from, int64_t source, const GpuArray& to,
                                           int64_t target) {
  if (to.element_bytes == 4) return MoveBits<uint32_t>(from, source, to, target);
  if (to.element_bytes == 2) return MoveBits<uint16_t>(from, source, to, target);
  if (to.element_bytes == 8) return MoveBits<uint64_t>(from, source, to, target);
  MoveBits<uint8_t>(from, source, to, target);
}

// A shape, with the strides of each of `kArrays` arrays along it.
template <int kArrays>
struct StridedWalk {
  // Adds to `offsets` each array's offset at the `index`th position in row-major order.
  TEMPER_HOST_DEVICE void Locate(int64_t index, int64_t (&offsets)[kArrays]) const {
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t position = axis + 1 < rank ? index % dims[axis] : index;
      if (axis + 1 < rank) index /= dims[axis];
      for (int array = 0; array < kArrays; ++array)
        offsets[array] += position * strides[array][axis];
    }
  }

  int rank = 0;
  int64_t dims[kMaxRank] = {};  // The innermost axis comes first.
  int64_t strides[kArrays][kMaxRank] = {};
};

}  // namespace temper
