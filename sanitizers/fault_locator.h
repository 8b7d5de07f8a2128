#pragma once

#include "runtime/op/kernel_observer.h"

namespace temper {

// Between these two calls on one thread, a memory fault is reported as a finding that names the
// call's node, kernel and nearest buffer, before the sanitizer or libFuzzer handles it as usual. A
// fault in JIT code has no stack trace, so this is all there is to go on.
void BeginLocatingFaults(const KernelCall& call);
void EndLocatingFaults();

}  // namespace temper
