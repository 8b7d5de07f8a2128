#pragma once

#include <cstdlib>
#include <string_view>

#include "kernels/testing/random.h"
#include "sanitizers/seams/device_choice.h"

namespace temper {

// A fuzzer touches a real GPU, and its driver, only if this environment variable is 1.
inline constexpr const char* kFuzzCudaVariable = "TEMPER_FUZZ_CUDA";

inline bool FuzzesCuda() {
  const char* const value = std::getenv(kFuzzCudaVariable);
  return value != nullptr && std::string_view(value) == "1";
}

// Mostly the CPU. A real GPU, if it was asked for, takes half of the rest.
inline Device DrawDevice(Random& random) {
  if (!random.OneIn(4)) return Device::kCpu;
  return random.OneIn(2) && FuzzesCuda() ? Device::kCuda : Device::kSimGpu;
}

}  // namespace temper
