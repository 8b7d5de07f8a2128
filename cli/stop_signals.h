#pragma once

#include <cstdint>

// Lets a long command save its work when it is asked to stop.
namespace temper {

// What a further Ctrl-C does, if it comes a second or more after the first signal.
enum class SecondCtrlC : uint8_t { kIsNoted, kEndsTheProcess };

// After this call, the signals that ask a process to end, a hang-up and a closed pipe only set
// StopSignal(), which the command must poll. SIGQUIT and SIGKILL still end the process at once.
// Under nohup, a hang-up stays ignored.
void CatchStopSignals(SecondCtrlC second = SecondCtrlC::kEndsTheProcess);

// The first signal that was caught, or 0.
int StopSignal();
inline bool Interrupted() { return StopSignal() != 0; }
// As Interrupted, but waits up to a second for a signal. Call it when a child has died: a signal to
// a whole job may reach the child first.
bool InterruptedSoon();

}  // namespace temper
