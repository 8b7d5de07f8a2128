#pragma once

#include <cstddef>
#include <cstdint>

// What a GPU is told of a kernel that computes each element on its own. nvcc reads this file too,
// so it includes nothing of ours.
namespace temper {

// A dense array in a GPU's memory. Null stands for an absent operand.
struct GpuArray {
  enum class Format : uint8_t { kFloat32, kFloat16, kBFloat16, kOther };

  std::byte* data = nullptr;
  int64_t bytes = 0;
  int element_bytes = 1;
  Format format = Format::kOther;
};

inline constexpr int kMaxElementInputs = 5;

// A kernel touches no memory but these arrays.
struct ElementOperands {
  int64_t count = 0;  // How many times its body runs.
  GpuArray in[kMaxElementInputs];
  GpuArray out[2];
};

struct ElementKernel {
  const char* name;
  size_t params_bytes;
  // The same body, for arrays in the host's memory.
  void (*run_on_host)(const ElementOperands& operands, const void* params);
};

}  // namespace temper
