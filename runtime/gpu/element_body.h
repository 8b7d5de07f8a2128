#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "runtime/base/limits.h"
#include "runtime/gpu/element_kernel.h"

// What the bodies of Temper's own GPU kernels share. A body is a function that computes what
// belongs to one index, alone or with a Team. Each *_body.cc is compiled twice: by nvcc for the
// GPU, and like any other file for the simulator, where the sanitizers check its index arithmetic.
#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define TEMPER_HOST_DEVICE __host__ __device__

// Defines the kernel `name`, which calls `body(operands, params, i)` for each i below
// `operands.count`. The driver finds the launching function by the kernel's name.
#define TEMPER_ELEMENT_KERNEL(name, Params, body)                                                \
  __global__ __launch_bounds__(kMaxLanes) void name##OnGpu(                                      \
      const __grid_constant__ ElementOperands operands, const __grid_constant__ Params params) { \
    const bool alone = operands.lanes == 1;                                                      \
    const int64_t per_block = alone ? blockDim.x : 1;                                            \
    for (int64_t i = blockIdx.x * per_block + (alone ? threadIdx.x : 0); i < operands.count;     \
         i += gridDim.x * per_block)                                                             \
      body(operands, params, i);                                                                 \
  }                                                                                              \
  extern "C" void temper_##name(const ElementOperands* operands, const void* params,             \
                                void* stream) {                                                  \
    const int threads = operands->lanes == 1 ? 256 : operands->lanes;                            \
    const int64_t needed = (operands->count * operands->lanes - 1) / threads + 1;                \
    /* Fixed: only a real GPU has a grid, and this one fills any. */                             \
    const dim3 blocks(std::min<int64_t>(needed, 1 << 20));                                       \
    const auto queue = static_cast<cudaStream_t>(stream);                                        \
    name##OnGpu<<<blocks, threads, 0, queue>>>(*operands, *static_cast<const Params*>(params));  \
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

// Neighboring elements, which a GPU loads or stores at once. The simulator's storage is not aligned
// as a GPU's is.
template <typename T, int kWidth>
#ifdef __CUDA_ARCH__
struct alignas(std::min(sizeof(T) * kWidth, kGpuArrayAlignment)) Neighbors {
#else
struct Neighbors {
#endif
  T at[kWidth];
};

// How many elements a body takes at once, where the shape allows it.
inline constexpr int kQuad = 4;  // Fixed: as many floats as the widest load has.

template <typename T, int kWidth>
TEMPER_HOST_DEVICE Neighbors<T, kWidth>& NeighborsAt(const GpuArray& array, int64_t first) {
  return *reinterpret_cast<Neighbors<T, kWidth>*>(&ElementAt<T>(array, first));
}

template <typename To, typename From, int kWidth>
TEMPER_HOST_DEVICE Neighbors<To, kWidth> Converted(Neighbors<From, kWidth> from) {
  Neighbors<To, kWidth> to;
  for (int i = 0; i < kWidth; ++i) to.at[i] = static_cast<To>(from.at[i]);
  return to;
}

// These are LoadFloat and StoreFloat for several elements. `first` is a multiple of `kWidth`.
template <int kWidth>
TEMPER_HOST_DEVICE Neighbors<float, kWidth> LoadFloats(const GpuArray& array, int64_t first) {
  if (array.format == GpuArray::Format::kFloat32) return NeighborsAt<float, kWidth>(array, first);
  return array.format == GpuArray::Format::kFloat16
             ? Converted<float>(NeighborsAt<GpuFloat16, kWidth>(array, first))
             : Converted<float>(NeighborsAt<GpuBFloat16, kWidth>(array, first));
}

template <int kWidth>
TEMPER_HOST_DEVICE void StoreFloats(const GpuArray& array, int64_t first,
                                    Neighbors<float, kWidth> values) {
  if (array.format == GpuArray::Format::kFloat32) {
    NeighborsAt<float, kWidth>(array, first) = values;
  } else if (array.format == GpuArray::Format::kFloat16) {
    NeighborsAt<GpuFloat16, kWidth>(array, first) = Converted<GpuFloat16>(values);
  } else {
    NeighborsAt<GpuBFloat16, kWidth>(array, first) = Converted<GpuBFloat16>(values);
  }
}

TEMPER_HOST_DEVICE inline bool IsNanFloat(float x) { return !(fabsf(x) >= 0); }

TEMPER_HOST_DEVICE inline float GeluOf(float x) { return x / 2 * erfcf(-0.707106781F * x); }

template <typename Bits, int kWidth>
TEMPER_HOST_DEVICE void MoveBits(const GpuArray& from, int64_t source, const GpuArray& to,
                                 int64_t target) {
  Neighbors<Bits, kWidth> moved = {};
  if (from.data != nullptr) moved = NeighborsAt<Bits, kWidth>(from, source);
  NeighborsAt<Bits, kWidth>(to, target) = moved;
}

// Copies `kWidth` elements of any type, at offsets that are multiples of that. An absent source
// gives zeros.
template <int kWidth = 1>
TEMPER_HOST_DEVICE void MoveElements(const GpuArray& from, int64_t source, const GpuArray& to,
                                     int64_t target) {
  if (to.element_bytes == 4) return MoveBits<uint32_t, kWidth>(from, source, to, target);
  if (to.element_bytes == 2) return MoveBits<uint16_t, kWidth>(from, source, to, target);
  if (to.element_bytes == 8) return MoveBits<uint64_t, kWidth>(from, source, to, target);
  MoveBits<uint8_t, kWidth>(from, source, to, target);
}

// A positive number by which a body divides indices. A GPU has no instruction for dividing, so an
// index below 2^31 is multiplied instead, by Granlund and Montgomery's method.
class Divisor {
 public:
  Divisor() = default;
  explicit Divisor(int64_t value)
      : value_(value), shift_(std::bit_width(static_cast<uint64_t>(value - 1))) {
    if (shift_ < kWordBits)
      multiplier_ =
          static_cast<uint32_t>((((int64_t{1} << shift_) - value) << kWordBits) / value + 1);
  }

  TEMPER_HOST_DEVICE int64_t value() const { return value_; }
  // `index` must not be negative.
  TEMPER_HOST_DEVICE int64_t Quotient(int64_t index) const {
    if (index >> (kWordBits - 1) != 0) return index / value_;
    const uint64_t low = static_cast<uint32_t>(index);
    return static_cast<int64_t>(((low * multiplier_ >> kWordBits) + low) >> shift_);
  }
  // Divides `index`, and returns the remainder.
  TEMPER_HOST_DEVICE int64_t TakeRemainder(int64_t& index) const {
    const int64_t whole = index;
    index = Quotient(whole);
    return whole - index * value_;
  }

 private:
  static constexpr int kWordBits = 32;  // Fixed: the width of a GPU's multiplier.

  int64_t value_ = 1;
  int shift_ = 0;
  uint32_t multiplier_ = 0;
};

// A shape, with the strides of each of `kArrays` arrays along it.
template <int kArrays>
struct StridedWalk {
  // Adds to `offsets` each array's offset at the `index`th position in row-major order.
  TEMPER_HOST_DEVICE void Locate(int64_t index, int64_t (&offsets)[kArrays]) const {
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t position = axis + 1 < rank ? dims[axis].TakeRemainder(index) : index;
      for (int array = 0; array < kArrays; ++array)
        offsets[array] += position * strides[array][axis];
    }
  }
  // Returns the first array's offset at that position.
  TEMPER_HOST_DEVICE int64_t OffsetAt(int64_t index) const {
    int64_t offsets[kArrays] = {};
    Locate(index, offsets);
    return offsets[0];
  }

  int rank = 0;
  Divisor dims[kMaxRank];  // The innermost axis comes first.
  int64_t strides[kArrays][kMaxRank] = {};
};

}  // namespace temper
