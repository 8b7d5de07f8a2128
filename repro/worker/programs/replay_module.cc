// The replay program as a library, with the whole runtime inside, for temper_host to load.
#include "repro/worker/replay_program.h"
#include "sanitizers/seams/scheduler/scheduler.h"

extern "C" int TemperReplay(int count, char** arguments) {
  return temper::ReplayProgram({arguments, arguments + count});
}

// For a thread that is to unload the module, when the one that ran the case has ended.
extern "C" void TemperTakeOver() { temper::Scheduler::ActAsThreadZero(); }
