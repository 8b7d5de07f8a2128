#pragma once

#include <memory>
#include <string>

#include "kernels/backends/cuda/descriptor.h"
#include "kernels/common/window.h"
#include "runtime/gpu/element_kernel.h"

// Convolutions through cuDNN's graph API. Its older calls choose an engine anew each time, which
// takes longer than most convolutions do.
namespace temper {

// A convolution from `x` to `y` with the weights `w`, and the same padding at both ends of each
// axis. The shapes say how many groups it has.
struct ConvProblem {
  // The operand that is computed from the other two. Then `y` stands for its gradient.
  enum class Result : uint8_t { kY, kX, kW };

  // Returns the convolution with this window, in fp32 and the plain layout. It adds an axis to a
  // window that has one, as cuDNN needs.
  static ConvProblem Of(Window window, int64_t batch, int64_t x_channels, int64_t y_channels,
                        int64_t groups);

  std::string Key() const;

  Result result = Result::kY;
  DType dtype = DType::kFloat32;
  Layout layout = Layout::kPlain;  // That of all three operands.
  bool tf32 = false;               // Whether fp32 may be rounded to TF32.
  bool adds_bias = false;          // Whether `y` gets one for each channel before it is rounded.
  Dims x, w, y, pads, strides, dilations;
};

// Whether padding both ends by `pad_begin` gives the same windows.
bool IsSymmetric(const WindowAxis& axis);
// Declines a shape of 2^31 elements or more.
absl::Status RequireCudnnSize(DimSpan dims);

// One of cuDNN's engines, prepared for one problem. Any of the GPU's handles can run it, but only
// one thread at a time.
class ConvPlan {
 public:
  struct Operands {
    std::byte* x;
    std::byte* w;
    std::byte* y;
    std::byte* bias = nullptr;
    std::byte* workspace = nullptr;
  };

  // Takes the first engine in cuDNN's ranking that adds plain products in fp32 and in a fixed
  // order, needs no compiler, and fits `workspace_limit`. Declines if there is none.
  static absl::StatusOr<std::shared_ptr<const ConvPlan>> Create(const VendorApi& api,
                                                                cudnnHandle_t handle,
                                                                const ConvProblem& problem,
                                                                size_t workspace_limit);
  ConvPlan(Descriptor plan, int64_t engine, int64_t workspace_bytes)
      : plan_(std::move(plan)), engine_(engine), workspace_bytes_(workspace_bytes) {}

  int64_t engine() const { return engine_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }
  size_t bytes() const { return sizeof(*this); }  // For a cache.

  // Queues the convolution on the handle's stream. Each operand is aligned to kGpuArrayAlignment.
  absl::Status Launch(const VendorApi& api, cudnnHandle_t handle, const Operands& operands) const;

 private:
  Descriptor plan_;
  int64_t engine_;
  int64_t workspace_bytes_;
};

}  // namespace temper
