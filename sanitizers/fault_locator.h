#pragma once

#include "runtime/op/kernel_observer.h"

namespace temper {

// While one lives, a memory fault on any thread is reported as a finding that names the call's
// node, kernel and nearest buffer, before the sanitizer or libFuzzer handles it as usual. A fault
// in JIT code has no stack trace, so this is all there is to go on. One may live at a time.
class FaultLocator {
 public:
  explicit FaultLocator(const KernelCall& call);
  FaultLocator(const FaultLocator&) = delete;
  FaultLocator& operator=(const FaultLocator&) = delete;
  ~FaultLocator();
};

}  // namespace temper
