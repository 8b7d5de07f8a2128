#include <array>
#include <iostream>

#include "cli/command_line.h"

namespace temper {
namespace {

Report ReportOf(const absl::Status& failure) {
  const bool users_fault = absl::IsInvalidArgument(failure) || absl::IsUnimplemented(failure) ||
                           absl::IsResourceExhausted(failure);
  return {users_fault ? Exit::kBadInput : Exit::kBrokenHarness, {{"error", failure.message()}}};
}

Exit Main(int argc, char** argv) {
  const std::array commands = {MakeRunCommand(),  MakeCheckCommand(),  MakeBenchCommand(),
                               MakeFuzzCommand(), MakeReplayCommand(), MakeDoctorCommand()};
  const Selection selection = ParseCommandLine(argc, argv, commands);
  if (selection.command == nullptr) return selection.exit;

  const absl::StatusOr<Report> result = selection.command->Run();
  if (!result.ok()) std::cerr << "temper: " << result.status().message() << "\n";
  const Report report = result.ok() ? *result : ReportOf(result.status());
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
