#pragma once

#include <nanobind/nanobind.h>

#include "runtime/engine/future.h"

// Calls Python when work ends. The calls are made one at a time by a Python thread, which the first
// callback of a process starts. So a callback holds up no worker, and may wait for other work. Both
// functions need the GIL.
namespace temper::python {

// Calls `callback()` exactly once, after `completion` is ready. An exception that it raises goes to
// sys.unraisablehook. A forked child does not call its parent's callbacks. Raises an error once
// StopCallbacks has been called.
void CallWhenReady(const Completion& completion, nanobind::object callback);

// Cancels the work that callbacks wait for, and waits until they have been called and their thread
// is done. The package calls this at exit, while the interpreter is still whole.
void StopCallbacks();

}  // namespace temper::python
