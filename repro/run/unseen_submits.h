#pragma once

#include "repro/run/step_log.h"

namespace temper {

// A submitted run whose future is dropped or cancelled, or whose process exits, never shows whether
// the runtime accepts it. This runs each such step of `c` once, serially, and notes a refusal in
// `log`. Call it after the case's own runs, so that it moves none of their scheduling points.
void NoteRefusalsOfUnseenSubmits(const Case& c, const StepLog& log);

}  // namespace temper
