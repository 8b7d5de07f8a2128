#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/base/status.h"

namespace temper {

// A call through a seam that is to fail.
struct Fault {
  // The seam. At kDevice, a kernel or a copy fails while it runs on the simulated GPU, and the GPU
  // then stays broken.
  enum class At : uint8_t { kAlloc, kThread, kPrepare, kLaunch, kDevice, kFile };
  static constexpr std::array<std::string_view, 6> kNames = {"alloc",  "thread", "prepare",
                                                             "launch", "device", "file"};

  At at = At::kLaunch;
  int64_t nth = 1;       // Counted from 1, over all threads.
  bool onwards = false;  // Every later call fails too.
};

using CallCounts = std::array<int64_t, Fault::kNames.size()>;  // By seam.

// Counts the calls through each seam, and fails the chosen ones. It is thread-safe, but TSan sees
// no ordering through it, so it hides no race.
class FaultInjector {
 public:
  explicit FaultInjector(std::vector<Fault> faults) : faults_(std::move(faults)) {}

  // The ErrorDetails::reason of an injected error is this prefix and the name of the seam.
  static constexpr std::string_view kReasonPrefix = "injected_";
  static std::string ReasonFor(Fault::At at);
  // Whether an error is an injected one, or has kept the details of one.
  static bool Caused(const absl::Status& status);
  static bool Caused(const absl::Status& status, Fault::At at);

  // Counts one call through the seam, and returns the error with which it must fail, if any.
  absl::Status Pass(Fault::At at);
  CallCounts calls() const;
  // Lets every later call pass uncounted.
  void Disarm() { armed_.store(false, std::memory_order_relaxed); }
  bool armed() const { return armed_.load(std::memory_order_relaxed); }

 private:
  const std::vector<Fault> faults_;
  std::array<std::atomic<int64_t>, Fault::kNames.size()> calls_ = {};
  std::atomic<bool> armed_ = true;
};

}  // namespace temper
