#pragma once

#include <cstdint>

namespace temper {

enum class SecondCtrlC : uint8_t { kIsNoted, kEndsTheProcess };

// From now on, a signal that asks the process to end, a hang-up and a closed pipe are only noted,
// so that the command can save its work. A Ctrl-C counts as a second one a second or more after the
// first signal. SIGQUIT and SIGKILL still end the process at once. Under nohup, a hang-up stays
// ignored.
void CatchStopSignals(SecondCtrlC second = SecondCtrlC::kEndsTheProcess);

// The first of those signals that came, or 0.
int StopSignal();
inline bool Interrupted() { return StopSignal() != 0; }
// For when a child has died. A signal to a whole job may reach this process a moment later, so this
// waits up to a second for one.
bool InterruptedSoon();

}  // namespace temper
