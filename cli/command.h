#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "cli/flags.h"
#include "runtime/base/status.h"

namespace temper {

enum class Exit : uint8_t {
  kClean = 0,
  kFinding = 1,
  kBadInput = 2,
  kBrokenHarness = 3,
  kCannotTell = 125 /* To git bisect. */
};

using Json = nlohmann::ordered_json;

// What a command has to say, for scripts and for people. One of the two goes to standard output.
struct Report {
  Exit exit = Exit::kClean;
  Json json = Json::object();
  std::string text;
};

class Command {
 public:
  struct Help {
    std::string_view name;
    std::string_view summary;
    std::string_view example;
  };

  virtual ~Command() = default;
  virtual Help help() const = 0;
  virtual void Declare(Flags& flags) = 0;
  // Progress goes to standard error.
  virtual absl::StatusOr<Report> Run() = 0;
};

std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeCheckCommand();
std::unique_ptr<Command> MakeBenchCommand();
std::unique_ptr<Command> MakeTrainCommand();
std::unique_ptr<Command> MakeFuzzCommand();
std::unique_ptr<Command> MakeReplayCommand();
std::unique_ptr<Command> MakeReproduceCommand();
std::unique_ptr<Command> MakeTriageCommand();
std::unique_ptr<Command> MakeMinimizeCommand();
std::unique_ptr<Command> MakePromoteCommand();
std::unique_ptr<Command> MakeExportCommand();
std::unique_ptr<Command> MakeReportCommand();
std::unique_ptr<Command> MakeCompareCommand();
std::unique_ptr<Command> MakeDoctorCommand();

}  // namespace temper
