#pragma once

#include <span>
#include <string>

namespace temper {

// The body of temper_replay: does what `arguments` ask for, which do not include the program's
// name. Returns the exit status; repro/launch/verdict.h lists them.
int ReplayProgram(std::span<const std::string> arguments);

}  // namespace temper
