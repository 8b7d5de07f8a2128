#pragma once

#include <memory>
#include <span>

#include "cli/command.h"

namespace temper {

struct Selection {
  Command* command = nullptr;  // Null after a usage error, or if help was printed instead.
  bool json = false;
  absl::Status usage;
};

Selection ParseCommandLine(int argc, char** argv,
                           std::span<const std::unique_ptr<Command>> commands);

}  // namespace temper
