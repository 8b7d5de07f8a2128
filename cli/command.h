#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "cli/flags.h"
#include "runtime/base/status.h"

// The interface of a subcommand of `temper`. Each has a source file of its own in this folder.
namespace temper {

// The process's exit status. docs/command-line.md lists the meanings.
enum class Exit : uint8_t {
  kClean = 0,
  kFinding = 1,
  kBadInput = 2,
  kBrokenHarness = 3,
  kCannotTell = 125,  // `git bisect run` skips a commit on this status.
};

using Json = nlohmann::ordered_json;

// A command's result. Standard output gets `json` if --json was given, and otherwise `text`.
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
  // Binds the arguments to members of the command. They are filled in before Run is called.
  virtual void Declare(Flags& flags) = 0;
  // Writes progress to standard error, and nothing to standard output. An error exits with
  // kBadInput if IsBadInput accepts it, and otherwise with kBrokenHarness.
  virtual absl::StatusOr<Report> Run() = 0;
};

std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeCheckCommand();
std::unique_ptr<Command> MakeBenchCommand();
std::unique_ptr<Command> MakeTrainCommand();
std::unique_ptr<Command> MakeServeCommand();
std::unique_ptr<Command> MakeFuzzCommand();
std::unique_ptr<Command> MakeGateCommand();
std::unique_ptr<Command> MakeReplayCommand();
std::unique_ptr<Command> MakeExploreCommand();
std::unique_ptr<Command> MakeReproduceCommand();
std::unique_ptr<Command> MakeTriageCommand();
std::unique_ptr<Command> MakeMinimizeCommand();
std::unique_ptr<Command> MakeBisectCommand();
std::unique_ptr<Command> MakePromoteCommand();
std::unique_ptr<Command> MakeExportCommand();
std::unique_ptr<Command> MakeReportCommand();
std::unique_ptr<Command> MakeCompareCommand();
std::unique_ptr<Command> MakeDoctorCommand();

}  // namespace temper
