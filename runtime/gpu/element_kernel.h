#pragma once

#include <cstddef>
#include <cstdint>

// Describes to a GpuDriver one of Temper's own GPU kernels, each of which runs a body once for each
// index, independently. nvcc compiles this file too, so it includes no other header of Temper.
namespace temper {

// A dense array in a GPU's memory. Null stands for an absent operand.
struct GpuArray {
  enum class Format : uint8_t { kFloat32, kFloat16, kBFloat16, kOther };

  constexpr int64_t elements() const { return bytes / element_bytes; }

  std::byte* data = nullptr;
  int64_t bytes = 0;
  int element_bytes = 1;
  Format format = Format::kOther;
};

inline constexpr int kMaxElementInputs = 6;  // Fixed: the size of an array that a GPU reads.
// Every array of a launch is aligned to this many bytes.
inline constexpr size_t kGpuArrayAlignment = 16;  // Fixed: the widest load of a GPU.
inline constexpr int kWarpLanes = 32;             // Fixed: the threads of a warp.
inline constexpr int kMaxLanes = 512;             // Fixed: kernels are compiled for such blocks.

// The arrays of one launch. The kernel touches no other memory.
struct ElementOperands {
  int64_t count = 0;  // How many times the kernel's body runs.
  GpuArray in[kMaxElementInputs];
  GpuArray out[4];
  // How many threads run the body together: 1, or a multiple of kWarpLanes up to kMaxLanes.
  int lanes = 1;
  // How many elements the launch works on, for reports. 0 stands for those of its first input or
  // its first output, whichever has more.
  int64_t elements = 0;
};

struct ElementKernel {
  const char* name;     // By which a driver finds the compiled body.
  size_t params_bytes;  // The size of the parameters, which a launch copies.
  // Runs the same body on arrays in the host's memory, for a simulated GPU.
  void (*run_on_host)(const ElementOperands& operands, const void* params);
};

}  // namespace temper
