#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "runtime/engine/engine.h"
#include "runtime/op/kernel.h"
#include "sanitizers/seams/device_choice.h"

namespace temper {

// The settings of a runtime that a case makes: the `runtime` table, or a `create` step's `with`.
struct CaseRuntime {
  bool operator==(const CaseRuntime&) const = default;

  // The side of each allocation at which a guard page stands.
  enum class Guard : uint8_t { kEnd, kStart, kOff };
  static constexpr std::array<std::string_view, 3> kGuardNames = {"end", "start", "off"};
  static constexpr std::array<std::string_view, 2> kKernelNames = {"tuned", "reference"};
  // With this many bytes or more, running out of memory counts as a bug.
  static constexpr int64_t kAmpleMemory = int64_t{256} << 20;

  // The memory budget, whether it is stated in bytes or as a fraction.
  int64_t limit_bytes() const {
    return memory_fraction == 0
               ? memory_limit
               : static_cast<int64_t>(memory_fraction * static_cast<double>(device_free));
  }
  // Whether the runtime may rightly run out of memory.
  bool is_tight() const {
    return limit_bytes() < kAmpleMemory || (device_total != 0 && device_free < kAmpleMemory);
  }
  // The most scratch memory of one cuDNN engine, whether it is stated or the default.
  size_t workspace_limit() const {
    return workspace_bytes != 0 ? workspace_bytes : std::max<int64_t>(limit_bytes() / 4, 1);
  }

  int64_t threads = 1;
  Device device = Device::kCpu;
  Placement engine = Placement::kInline;
  int64_t workers = 0;
  int64_t streams = 1;
  KernelTier kernels = KernelTier::kTuned;
  Guard guard = Guard::kEnd;
  int64_t memory_limit = kAmpleMemory;
  // SessionOptions::max_plans and EagerOptions::max_operators, for all that the runtime makes.
  int64_t max_plans = 16;
  int64_t max_operators = 256;
  // Unless 0, the bytes that the host and a simulated GPU each have in all, and have free.
  int64_t device_total = 0;
  int64_t device_free = 0;
  // Unless 0, the budget is this fraction of `device_free`, and `memory_limit` is ignored.
  double memory_fraction = 0;
  bool tf32 = false;
  int64_t workspace_bytes = 0;  // The key `workspace_limit`, for which 0 is the default.
  Tuning tuning;
};

}  // namespace temper
