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
  std::span<std::byte> scratch;  // As many bytes as the traits asked for.
  ThreadPool& pool;
};

// Returns a kernel whose `body` computes in fp32. Half-precision inputs are widened into scratch
// memory first, and half-precision outputs are narrowed last. Declines a node with an operand that
// is empty or has another type.
KernelOr FloatKernel(const KernelRequest& request, std::function<void(const FloatArgs&)> body,
                     KernelTraits traits = {});

}  // namespace temper
