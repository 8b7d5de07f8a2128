#pragma once

#include <string>

#include "runtime/op/kernel_observer.h"

namespace temper {

// Between these two calls on one thread, a fatal signal or a report of ASan also names the call's
// node, kernel and shapes. A memory fault is reported as a finding that adds the nearest buffer: in
// JIT code there is no stack trace, so this is all there is to go on.
void BeginLocatingFaults(const KernelCall& call);
void EndLocatingFaults();

// Any call between those two, or null.
const KernelCall* CallInProgress();

// "Conv (onednn)"
std::string KernelName(const KernelCall& call);
// Its node, kernel and shapes.
std::string Describe(const KernelCall& call);

// Locates the faults of every kernel.
class FaultLocator : public KernelObserver {
 public:
  absl::Status BeforePrepare(const KernelCall& call) override;
  void AfterPrepare(const KernelCall& call, const absl::Status& result) override;
  absl::Status BeforeLaunch(const KernelCall& call) override;
  void AfterLaunch(const KernelCall& call, const absl::Status& result) override;
};

}  // namespace temper
