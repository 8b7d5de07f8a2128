#pragma once

namespace temper {

// From now on, a signal that asks the process to end, a hang-up and a closed pipe are only noted,
// however many come, so that training can save its state. SIGQUIT and SIGKILL still end the process
// at once. Under nohup, a hang-up stays ignored.
void CatchStopSignals();

// The first of those signals that came, or 0.
int StopSignal();

}  // namespace temper
