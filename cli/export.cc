#include "absl/strings/str_join.h"

#include "cli/finding_commands.h"
#include "repro/triage/exporter.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

class ExportCommand final : public Command {
 public:
  Help help() const override {
    return {"export", "Write a case as an ONNX test-data folder or as a GoogleTest",
            "temper export case.toml --output pool_test.cc"};
  }

  void Declare(Flags& flags) override {
    flags.Required("CASE", finding_, "A case file, or a finding's id or folder");
    flags.Choice("--format", format_, std::array<std::string_view, 2>{"onnx", "gtest"},
                 "By default gtest for a workload or a .cc output, and else onnx");
    flags.Text("--output", output_, "The new folder or file; by default named after the case");
    flags.Text("--dir", campaign_, "The campaign that ids refer to");
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const fs::path path, FindInput(finding_, campaign_));
    ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
    const bool names_a_source =
        std::ranges::count(std::array{".cc", ".cpp", ".cxx"}, fs::path(output_).extension()) > 0;
    if (format_.empty()) format_ = c.IsWorkload() || names_a_source ? "gtest" : "onnx";
    const bool is_filed = CampaignFolder::RecordBeside(path).ok();
    const std::string name = is_filed
                                 ? "finding_" + fs::absolute(path).parent_path().filename().string()
                                 : path.stem().string();
    if (output_.empty()) output_ = format_ == "gtest" ? name + "_test.cc" : name;
    if (std::error_code error; fs::exists(output_, error) && !fs::is_empty(output_, error))
      return Invalid(output_, " exists; remove it, or choose another --output");
    Report report{.json = {{"output", output_}, {"format", format_}},
                  .text = absl::StrCat("Wrote ", output_, "\n")};
    ABSL_RETURN_IF_ERROR(format_ == "gtest" ? WriteTest(c, name, report)
                                            : WriteTestData(c, report));
    Build build = OwnBuild();
    if (c.found) build.isa = c.found->isa;
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> primitives,
                          DescribePrimitives(path, build));
    report.json["onednn"] = primitives;
    if (!primitives.empty())
      absl::StrAppend(&report.text, "\noneDNN's primitives, for a report upstream:\n",
                      absl::StrJoin(primitives, "\n"), "\n");
    return report;
  }

 private:
  absl::Status WriteTest(const Case& c, std::string_view name, Report& report) const {
    ABSL_ASSIGN_OR_RETURN(const std::string source, GoogleTestFor(c, name));
    if (c.process)
      report.text +=
          "The case needs a process of its own, so temper_replay must stand beside the test.\n";
    return WriteFile(output_, source);
  }

  absl::Status WriteTestData(const Case& c, Report& report) const {
    Triage triage({.time = absl::Hours(1)});
    ABSL_ASSIGN_OR_RETURN(const bool complete, ExportTestData(c, output_, triage));
    report.json["has_outputs"] = complete;
    if (!complete)
      report.text +=
          "Some outputs are missing: the case expects an error, or the reference kernels fail on "
          "it.\n";
    return absl::OkStatus();
  }

  std::string finding_;
  std::string format_;
  std::string output_;
  std::string campaign_{kDefaultCampaign};
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace temper
