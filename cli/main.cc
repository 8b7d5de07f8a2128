// The `temper` program: parses the command line, runs one command and prints its report.

#include <array>
#include <iostream>
#include <new>

#include "cli/command_line.h"

namespace temper {
namespace {

// Files are read onto the heap, outside the runtime's memory budget, so a large one can throw.
absl::StatusOr<Report> Run(Command& command) {
  try {
    return command.Run();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        "out of memory; an input may be too large for this machine");
  }
}

Exit Main(int argc, char** argv) {
  const std::array commands = {MakeRunCommand(),       MakeCheckCommand(),   MakeBenchCommand(),
                               MakeTrainCommand(),     MakeServeCommand(),   MakeFuzzCommand(),
                               MakeGateCommand(),      MakeReplayCommand(),  MakeExploreCommand(),
                               MakeReproduceCommand(), MakeTriageCommand(),  MakeMinimizeCommand(),
                               MakeBisectCommand(),    MakePromoteCommand(), MakeExportCommand(),
                               MakeReportCommand(),    MakeCompareCommand(), MakeDoctorCommand()};
  const Selection selection = ParseCommandLine(argc, argv, commands);
  if (selection.command == nullptr && selection.usage.ok()) return Exit::kClean;

  const absl::StatusOr<Report> result =
      selection.usage.ok() ? Run(*selection.command) : selection.usage;
  if (!result.ok()) std::cerr << "temper: " << result.status().message() << "\n";
  const Report report =
      result.ok() ? *result
                  : Report{IsBadInput(result.status()) ? Exit::kBadInput : Exit::kBrokenHarness,
                           {{"error", result.status().message()}}};
  // Names in a model may hold bytes that are not UTF-8. The JSON output replaces them.
  std::cout << (selection.json
                    ? report.json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"
                    : report.text)
            << std::flush;
  // Failing to print is an error, unless the status already names a signal: after a hang-up or a
  // closed pipe, printing is bound to fail.
  const bool names_signal = static_cast<int>(report.exit) > 128;
  return std::cout || names_signal ? report.exit : Exit::kBrokenHarness;
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) { return static_cast<int>(temper::Main(argc, argv)); }
