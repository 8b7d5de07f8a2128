// The ASan build's `temper` has only the commands that run models in their own process. The others
// drive the sanitizer builds from outside, and here they say so.
#include "cli/command.h"

namespace temper {
namespace {

class AbsentCommand final : public Command {
 public:
  explicit AbsentCommand(std::string_view name) : name_(name) {}

  Help help() const override { return {name_, "Not in this build", "temper run model.onnx"}; }
  void Declare(Flags& /*flags*/) override {}
  absl::StatusOr<Report> Run() override {
    return absl::UnavailableError(absl::StrCat("only the release build has `", name_, "`"));
  }

 private:
  const std::string_view name_;
};

std::unique_ptr<Command> Absent(std::string_view name) {
  return std::make_unique<AbsentCommand>(name);
}

}  // namespace

std::unique_ptr<Command> MakeFuzzCommand() { return Absent("fuzz"); }
std::unique_ptr<Command> MakeReplayCommand() { return Absent("replay"); }
std::unique_ptr<Command> MakeReproduceCommand() { return Absent("reproduce"); }
std::unique_ptr<Command> MakeTriageCommand() { return Absent("triage"); }
std::unique_ptr<Command> MakeMinimizeCommand() { return Absent("minimize"); }
std::unique_ptr<Command> MakePromoteCommand() { return Absent("promote"); }
std::unique_ptr<Command> MakeExportCommand() { return Absent("export"); }
std::unique_ptr<Command> MakeReportCommand() { return Absent("report"); }
std::unique_ptr<Command> MakeCompareCommand() { return Absent("compare"); }
std::unique_ptr<Command> MakeDoctorCommand() { return Absent("doctor"); }

}  // namespace temper
