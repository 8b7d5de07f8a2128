#pragma once

#include <memory>
#include <span>

#include "cli/command.h"

namespace temper {

// What the command line asks for.
struct Selection {
  Command* command = nullptr;  // Null after a usage error, or if help was printed instead.
  bool json = false;
  absl::Status usage;  // An error if the command line is wrong.
};

// Chooses one of `commands` and fills in its arguments. Prints the help or the version if asked to.
Selection ParseCommandLine(int argc, char** argv,
                           std::span<const std::unique_ptr<Command>> commands);

}  // namespace temper
