// Runs case files in this process. `temper replay` and CTest call it, and it suits a debugger.
#include "repro/worker/replay_program.h"

int main(int argc, char** argv) { return temper::ReplayProgram({argv + 1, argv + argc}); }
