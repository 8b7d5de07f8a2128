// temper_replay runs case files in this process. `temper replay` and CTest start it, and it is the
// program to run in a debugger.
#include <string>
#include <vector>

#include "repro/worker/replay_program.h"

int main(int argc, char** argv) {
  return temper::ReplayProgram(std::vector<std::string>(argv + 1, argv + argc));
}
