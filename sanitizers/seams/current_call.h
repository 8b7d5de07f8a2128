#pragma once

#include <string>

#include "runtime/op/kernel_observer.h"

// Remembers which kernel call is in progress, so that the signal handlers and the simulated GPU can
// name it in a finding. Nothing here takes a lock of its own.
namespace temper {

// Marks the start and the end of a call on this thread. `call` must stay valid in between.
void SetCurrentCall(const KernelCall& call);
void ClearCurrentCall();

// Returns the call that this thread is in, or null.
const KernelCall* CallOnThisThread();
// Returns the call that began last on any thread, or null if that call has ended.
const KernelCall* LatestCall();
// Returns this thread's call or else the latest, and forgets both, so that a crash which leads to a
// second signal is described once. A thread that only helps with a parallel loop has no call of its
// own; if several calls are in progress, it may get the wrong one.
const KernelCall* TakeCurrentCall();

// Returns the operator and the kernel as signatures spell them: "Conv (onednn)".
std::string KernelName(const KernelCall& call);
// Returns the call's node, kernel and shapes, as DescribeNode does.
std::string Describe(const KernelCall& call);

}  // namespace temper
