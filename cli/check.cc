// `temper check`: runs ONNX test-data folders, and compares the outputs with the stored ones.

#include <algorithm>

#include "cli/command.h"
#include "cli/model_flags.h"
#include "repro/oracles/test_data.h"

namespace temper {
namespace {

class CheckCommand final : public Command {
 public:
  Help help() const override {
    return {"check", "Run ONNX test-data folders and compare the outputs",
            "temper check onnx/backend/test/data/node"};
  }

  void Declare(Flags& flags) override {
    flags.Required("DIR", roots_,
                   "A folder with model.onnx and test_data_set_N, or one above such folders");
    flags.Real("--rtol", closeness_.relative, "Relative tolerance");
    flags.Real("--atol", closeness_.absolute, "Absolute tolerance");
    runtime_.Declare(flags);
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const auto runtime, runtime_.MakeRuntime());
    report_.json = {{"passed", 0}, {"failed", 0}, {"unsupported", 0}, {"results", Json::array()}};
    for (const std::string& root : roots_) {
      ABSL_ASSIGN_OR_RETURN(const auto folders, FindTestFolders(root));
      for (const std::filesystem::path& folder : folders)
        Record(folder, CheckTestFolder(folder, runtime, runtime_.session_options(), closeness_));
    }
    const auto count = [&](const char* key) { return report_.json[key].get<int>(); };
    // If every model was unsupported, nothing was checked, and that must not look like success.
    if (count("passed") + count("failed") == 0) report_.exit = Exit::kBadInput;
    absl::StrAppend(&report_.text, count("passed"), " passed, ", count("failed"), " failed, ",
                    count("unsupported"), " unsupported\n");
    return report_;
  }

 private:
  // `result` is as CheckTestFolder returns it.
  void Record(const std::filesystem::path& folder,
              const absl::StatusOr<std::optional<std::string>>& result) {
    std::string status = "passed";
    const std::string message =
        result.ok() ? result->value_or("") : std::string(result.status().message());
    if (absl::IsUnimplemented(result.status())) {
      status = "unsupported";
    } else if (!message.empty()) {
      status = "failed";
      report_.exit =
          std::max(report_.exit, IsBadInput(result.status()) ? Exit::kBadInput : Exit::kFinding);
    }
    report_.json[status] = report_.json[status].get<int>() + 1;
    report_.json["results"].push_back(
        {{"folder", folder.string()}, {"status", status}, {"message", message}});
    if (!message.empty()) absl::StrAppend(&report_.text, status, ": ", message, "\n");
  }

  std::vector<std::string> roots_;
  Closeness closeness_;
  RuntimeFlags runtime_;
  Report report_;
};

}  // namespace

std::unique_ptr<Command> MakeCheckCommand() { return std::make_unique<CheckCommand>(); }

}  // namespace temper
