#pragma once

#include "absl/strings/match.h"

#include "sanitizers/seams/device_choice.h"
#include "tests/support/helpers.h"

namespace temper {

// Skips the test if there is no such device. One that is there but does not start fails it.
inline void RequireDevice(Device device) {
  const absl::Status status = OpenDevice(device).status();
  for (const char* absence : {"no NVIDIA driver is installed", "sees no GPU", "no CUDA back end"}) {
    if (absl::StrContains(status.message(), absence)) GTEST_SKIP() << status.message();
  }
  ASSERT_THAT(status, IsOk());
}

// A test of the simulated GPU and of a real one. Without hardware, the second is skipped.
class OnEachGpu : public ::testing::TestWithParam<Device> {
 protected:
  void SetUp() override { RequireDevice(GetParam()); }

  static std::shared_ptr<Runtime> MakeGpuRuntime(RuntimeOptions options = {.threads = 1}) {
    options.gpu = OpenDevice(GetParam()).value();
    return MakeRuntime(std::move(options));
  }
};

// Also skipped in a build without cuDNN and cuBLAS.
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
