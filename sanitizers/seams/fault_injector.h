#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/base/status.h"

namespace temper {

// A call through a seam that is to fail.
struct Fault {
  // kDevice is a kernel or copy that fails as it runs on the simulated GPU, which then stays
  // broken.
  enum class At : uint8_t { kAlloc, kThread, kPrepare, kLaunch, kDevice, kFile };
  static constexpr std::array<std::string_view, 6> kNames = {"alloc",  "thread", "prepare",
                                                             "launch", "device", "file"};

  At at = At::kLaunch;
  int64_t nth = 1;       // Counted from 1, over all threads.
  bool onwards = false;  // Every later call fails too.
};

using CallCounts = std::array<int64_t, Fault::kNames.size()>;  // By seam.

// Counts the calls through each seam, and fails the chosen ones. Thread-safe, yet it orders nothing
// in TSan's eyes.
class FaultInjector {
 public:
  explicit FaultInjector(std::vector<Fault> faults) : faults_(std::move(faults)) {}

  // Whether an error is, or stems from, an injected one.
  static bool Caused(const absl::Status& status);
  static bool Caused(const absl::Status& status, Fault::At at);

  absl::Status Pass(Fault::At at);
  CallCounts calls() const;
  // From now on, every call passes uncounted.
  void Disarm() { armed_.store(false, std::memory_order_relaxed); }
  bool armed() const { return armed_.load(std::memory_order_relaxed); }

 private:
  const std::vector<Fault> faults_;
  std::array<std::atomic<int64_t>, Fault::kNames.size()> calls_ = {};
  std::atomic<bool> armed_ = true;
};

}  // namespace temper
