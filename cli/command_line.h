#pragma once

#include <memory>
#include <span>
#include <variant>

#include "cli/command.h"

namespace temper {

struct Selection {
  Command* command = nullptr;  // Null if help or a usage error was printed instead.
  bool json = false;
  Exit exit = Exit::kClean;
};

Selection ParseCommandLine(int argc, char** argv,
                           std::span<const std::unique_ptr<Command>> commands);

}  // namespace temper
