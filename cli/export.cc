#include "absl/strings/str_join.h"

#include "cli/finding_commands.h"
#include "fuzz/targets/bindings/python_script.h"
#include "repro/triage/exporter.h"
#include "repro/triage/python_exporter.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

class ExportCommand final : public Command {
 public:
  Help help() const override {
    return {"export", "Write a case as an ONNX test-data folder, a GoogleTest or a Python script",
            "temper export case.toml --output pool_test.cc"};
  }

  void Declare(Flags& flags) override {
    flags.Required("CASE", finding_, "A case file, or a finding's id or folder");
    flags.Choice("--format", format_, std::array<std::string_view, 3>{"onnx", "gtest", "python"},
                 "By default as a .cc or .py output says, or gtest for a workload, and else onnx");
    flags.Text("--output", output_, "The new folder or file; by default named after the case");
    flags.Text("--dir", campaign_, "The campaign that ids refer to");
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const fs::path path, FindInput(finding_, campaign_));
    const fs::path extension = fs::path(output_).extension();
    const bool is_case = path.extension() != ".bin";
    if (format_.empty() && (extension == ".py" || !is_case)) format_ = "python";
    if (!is_case) return ExportSteps(path);
    ABSL_ASSIGN_OR_RETURN(const Case c, LoadCase(path));
    const bool names_a_source =
        std::ranges::count(std::array{".cc", ".cpp", ".cxx"}, extension) > 0;
    if (format_.empty()) format_ = c.IsWorkload() || names_a_source ? "gtest" : "onnx";
    ABSL_ASSIGN_OR_RETURN(Report report, ChooseOutput(path));
    if (format_ == "python") {
      ABSL_RETURN_IF_ERROR(WriteScript(c, report));
      return report;
    }
    ABSL_RETURN_IF_ERROR(format_ == "gtest" ? WriteTest(c, NameOf(path), report)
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
  static std::string NameOf(const fs::path& input) {
    if (!CampaignFolder::RecordBeside(input).ok()) return input.stem();
    return "finding_" + fs::absolute(input).parent_path().filename().string();
  }

  // Returns the start of the report.
  absl::StatusOr<Report> ChooseOutput(const fs::path& input) {
    const char* const ending = format_ == "gtest" ? "_test.cc" : format_ == "python" ? ".py" : "";
    if (output_.empty()) output_ = NameOf(input) + ending;
    if (std::error_code error; fs::exists(output_, error) && !fs::is_empty(output_, error))
      return Invalid(output_, " exists; remove it, or choose another --output");
    return Report{.json = {{"output", output_}, {"format", format_}},
                  .text = absl::StrCat("Wrote ", output_, "\n")};
  }

  // Writes the script that the `python` target runs for an input.
  absl::StatusOr<Report> ExportSteps(const fs::path& input) {
    ABSL_ASSIGN_OR_RETURN(const FindingRecord record, RecordOfByteInput(input));
    if (record.target != "python" || format_ != "python")
      return Invalid(input.string(), " is no case; of such inputs, only those of the target ",
                     "'python' can be exported, and only as python");
    ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(input));
    ABSL_ASSIGN_OR_RETURN(const std::vector<BindingStep> steps,
                          InContext(ParseBindingSteps(text, PythonVocabulary()), input.string()));
    ABSL_ASSIGN_OR_RETURN(Report report, ChooseOutput(input));
    ABSL_RETURN_IF_ERROR(
        WriteFile(output_, absl::StrCat(PythonStepDefinitions(), "\n\n", PythonCalls(steps))));
    return report;
  }

  absl::Status WriteScript(const Case& c, Report& report) const {
    ABSL_ASSIGN_OR_RETURN(const PythonScript script, PythonScriptFor(c));
    report.json["left_out"] = script.left_out;
    if (!script.left_out.empty())
      absl::StrAppend(&report.text, "Python cannot set these, so the script may not fail: ",
                      absl::StrJoin(script.left_out, ", "), ".\n");
    return WriteFile(output_, script.text);
  }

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
