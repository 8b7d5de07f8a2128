#pragma once

#include "runtime/op/kernel_observer.h"

namespace temper {

// Makes fork wait until no other thread prepares a kernel. oneDNN's cache is shared by the whole
// process, and a child that asked it for a primitive which its parent was making would wait
// forever. All runtimes of the bindings have such an observer.
class ForkGate : public KernelObserver {
 public:
  // Registers the handlers for fork, on the first call.
  ForkGate();

  absl::Status BeforePrepare(const KernelCall& call) override;
  void AfterPrepare(const KernelCall& call, const absl::Status& result) override;
};

}  // namespace temper
