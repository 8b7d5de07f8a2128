#pragma once

#include <string_view>

#include "runtime/op/kernel_observer.h"

// The fault locator says which kernel was running when the process crashed.
namespace temper {

// Between these two calls on one thread, a fatal signal or an ASan report also prints the call's
// node, kernel and shapes. A segmentation fault is printed as a finding that also names the nearest
// buffer, which is the only clue in JIT code, where there is no stack trace.
void BeginLocatingFaults(const KernelCall& call);
void EndLocatingFaults();

// In a crash's log, these words stand before the description of the kernel that was running.
inline constexpr std::string_view kRunningKernelMarker = "while running ";

// A kernel observer that locates the faults of every kernel call.
class FaultLocator : public KernelObserver {
 public:
  absl::Status BeforePrepare(const KernelCall& call) override;
  void AfterPrepare(const KernelCall& call, const absl::Status& result) override;
  absl::Status BeforeLaunch(const KernelCall& call) override;
  void AfterLaunch(const KernelCall& call, const absl::Status& result) override;
};

}  // namespace temper
