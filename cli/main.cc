#include <array>
#include <iostream>

#include "cli/command_line.h"

namespace temper {
namespace {

Exit Main(int argc, char** argv) {
  const std::array commands = {MakeRunCommand(),       MakeCheckCommand(),  MakeBenchCommand(),
                               MakeTrainCommand(),     MakeFuzzCommand(),   MakeReplayCommand(),
                               MakeReproduceCommand(), MakeTriageCommand(), MakeMinimizeCommand(),
                               MakePromoteCommand(),   MakeExportCommand(), MakeReportCommand(),
                               MakeCompareCommand(),   MakeDoctorCommand()};
  const Selection selection = ParseCommandLine(argc, argv, commands);
  if (selection.command == nullptr && selection.usage.ok()) return Exit::kClean;

  const absl::StatusOr<Report> result =
      selection.usage.ok() ? selection.command->Run() : selection.usage;
  if (!result.ok()) std::cerr << "temper: " << result.status().message() << "\n";
  const Report report =
      result.ok() ? *result
                  : Report{IsBadInput(result.status()) ? Exit::kBadInput : Exit::kBrokenHarness,
                           {{"error", result.status().message()}}};
  // Names in a model need not be UTF-8.
  std::cout << (selection.json
                    ? report.json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"
                    : report.text)
            << std::flush;
  return std::cout ? report.exit : Exit::kBrokenHarness;
}

}  // namespace
}  // namespace temper

int main(int argc, char** argv) { return static_cast<int>(temper::Main(argc, argv)); }
