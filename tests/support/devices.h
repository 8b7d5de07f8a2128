#pragma once

#include "kernels/cuda/cuda.h"
#include "runtime/gpu/gpu.h"
#include "sanitizers/seams/device_choice.h"
#include "tests/support/helpers.h"

namespace temper {

// Skips the test if the machine has no such device. A device that exists but does not start fails
// the test.
inline void RequireDevice(Device device) {
  const absl::Status status = OpenDevice(device).status();
  if (HasReason(status, reasons::kNoGpu)) GTEST_SKIP() << status.message();
  ASSERT_THAT(status, IsOk());
}

// A test that runs on the simulated GPU and on a real GPU. Without hardware, the real one is
// skipped.
class OnEachGpu : public ::testing::TestWithParam<Device> {
 protected:
  void SetUp() override { RequireDevice(GetParam()); }

  static std::shared_ptr<Runtime> MakeGpuRuntime(RuntimeOptions options = {.threads = 1}) {
    options.gpu = OpenDevice(GetParam()).value();
    return MakeRuntime(std::move(options));
  }
};

// Like OnEachGpu, but also skipped in a build without cuDNN and cuBLAS.
class WithGpuLibraries : public OnEachGpu {
 protected:
  void SetUp() override {
    OnEachGpu::SetUp();
    if (!IsSkipped() && !HasFatalFailure() && MakeGpuRuntime()->gpu()->libraries() == nullptr)
      GTEST_SKIP() << "this build has no CUDA back end";
  }
};

#define TEMPER_TEST_ON_EACH_GPU(Suite)                            \
  INSTANTIATE_TEST_SUITE_P(                                       \
      , Suite, ::testing::Values(Device::kSimGpu, Device::kCuda), \
      [](const auto& test) { return std::string(kDeviceNames[static_cast<size_t>(test.param)]); })

}  // namespace temper
