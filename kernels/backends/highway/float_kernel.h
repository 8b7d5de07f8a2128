#pragma once

#include <functional>
#include <span>

#include "absl/container/inlined_vector.h"

#include "runtime/op/kernel.h"

namespace temper {

// The operands of one launch in fp32. Absent ones are empty.
struct FloatArgs {
  absl::InlinedVector<std::span<const float>, 5> in;
  absl::InlinedVector<std::span<float>, 3> out;
  std::span<std::byte> scratch;  // As much as the traits asked for.
  ThreadPool& pool;
};

// A kernel that computes in fp32. Half-precision inputs are widened into scratch memory first, and
// such outputs are narrowed last. It declines a node with an empty operand, or one of another type.
KernelOr FloatKernel(const KernelRequest& request, std::function<void(const FloatArgs&)> body,
                     KernelTraits traits = {});

}  // namespace temper
