#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

#include "cli/finding_commands.h"
#include "fuzz/campaign/targets.h"
#include "repro/launch/case_needs.h"
#include "repro/launch/known_bugs.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameWords = 8;

// Turns "wrong-value: Conv (onednn)" into "wrong_value_conv_onednn".
std::string NameFor(std::string signature) {
  std::ranges::replace_if(signature, [](char c) { return !absl::ascii_isalnum(c); }, ' ');
  std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(signature), ' ', absl::SkipEmpty());
  std::erase(words, "cc");
  words.resize(std::min(words.size(), kMaxNameWords));
  return absl::StrJoin(words, "_");
}

class PromoteCommand final : public Command {
 public:
  Help help() const override {
    return {"promote", "Turn a finding into a regression test",
            "temper promote 1a2b3c4d5e6f --name pool_on_non_square_input"};
  }

  void Declare(Flags& flags) override {
    flags.Required("FINDING", finding_, "A finding's id or folder, or a case file");
    flags.Text("--name", name_, "The test's name; by default it is made from the signature");
    flags.Text("--title", title_, "One line on what must hold");
    flags.Text("--dir", campaign_, "The campaign that ids refer to");
    flags.Text("--into", folder_,
               "The folder of regression cases; by default the project's repro/cases");
  }

  absl::StatusOr<Report> Run() override {
    ABSL_ASSIGN_OR_RETURN(const fs::path input, FindInput(finding_, campaign_));
    if (folder_.empty()) folder_ = OwnRepro() / "cases";
    if (const absl::StatusOr<FindingRecord> record = CampaignFolder::RecordBeside(input);
        record.ok() && record->failures == 0)
      return Invalid("no replay of finding ", record->id,
                     " has failed, so it would test nothing; see its report.txt");
    ABSL_ASSIGN_OR_RETURN(const fs::path written,
                          input.extension() == ".bin" ? PromoteBytes(input) : PromoteCase(input));
    return Report{Exit::kClean,
                  {{"case", written.string()}, {"test", "Case." + name_}},
                  absl::StrCat("Wrote ", written.string(),
                               "\nAfter the next build, CTest runs it as Case.", name_, "\n")};
  }

 private:
  absl::StatusOr<fs::path> Destination(const std::string& signature, std::string_view ending) {
    if (name_.ends_with(".toml")) name_ = fs::path(name_).replace_extension();
    if (name_.empty()) name_ = NameFor(signature);
    if (name_.empty())
      return Invalid("the case records no signature to name it after; give --name");
    if (!std::ranges::all_of(name_,
                             [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; }))
      return Invalid("--name is '", name_, "'; expected letters, digits, '_' and '-'");
    if (const std::optional<fs::path> taken = FindRegressionCase(folder_, name_))
      return Invalid(taken->string(), " exists; choose another --name");
    return fs::path(folder_) / absl::StrCat(name_, ending);
  }

  absl::StatusOr<fs::path> PromoteCase(const fs::path& input) {
    ABSL_ASSIGN_OR_RETURN(Case c, LoadCase(input));
    const Found found = c.found.value_or(Found());
    ABSL_ASSIGN_OR_RETURN(fs::path path, Destination(found.signature, ".toml"));
    if (!title_.empty()) c.title = title_;
    ABSL_RETURN_IF_ERROR(InContext(ParseCase(WriteCase(c)).status(), "--title"));
    if (c.title.empty())
      c.title = found.signature.empty() ? name_ : "No longer fails with " + found.signature;
    std::string comment = "A regression test: every oracle and sanitizer must stay silent.";
    if (c.found) {
      absl::StrAppend(&comment, "\nIt failed under ", found.sanitizer, " on ", found.isa, ", with ",
                      found.libraries, ".");
      // A test runs in every build and with later libraries, so it keeps only what it needs in
      // order to fail. That includes the instruction set, even if it is this host's best.
      c.found = {found.signature, found.sanitizer == "tsan" ? "tsan" : "", found.isa,
                 NeededLibraries(found.libraries)};
    }
    ABSL_RETURN_IF_ERROR(SaveCase(path, std::move(c), comment));
    return path;
  }

  absl::StatusOr<fs::path> PromoteBytes(const fs::path& input) {
    ABSL_ASSIGN_OR_RETURN(const FindingRecord record, CampaignFolder::RecordBeside(input));
    ABSL_ASSIGN_OR_RETURN(fs::path path,
                          Destination(record.signature, absl::StrCat(".", record.target, ".bin")));
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(input));
    const fs::path isa_file = IsaFileOf(path);
    if (Exists(isa_file)) return Invalid(isa_file.string(), " exists; choose another --name");
    if (!record.isa.empty()) ABSL_RETURN_IF_ERROR(WriteFile(isa_file, record.isa + "\n"));
    ABSL_RETURN_IF_ERROR(WriteFile(path, bytes));
    return path;
  }

  std::string finding_;
  std::string name_;
  std::string title_;
  std::string campaign_{kDefaultCampaign};
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> MakePromoteCommand() { return std::make_unique<PromoteCommand>(); }

}  // namespace temper
