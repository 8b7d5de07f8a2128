// The replay program as a library, with the whole runtime inside, for temper_host to load.
#include "repro/replay_program.h"

extern "C" int TemperReplay(int count, char** arguments) {
  return temper::ReplayProgram({arguments, arguments + count});
}
