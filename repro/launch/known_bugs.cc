#include "repro/launch/known_bugs.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"

#include "repro/case/toml_reader.h"
#include "repro/launch/builds.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"

namespace temper {
namespace {

constexpr int64_t kKnownBugsFormat = 1;

absl::StatusOr<KnownBug> ReadBug(const TomlValue& table) {
  ABSL_RETURN_IF_ERROR(
      table.RequireTable({"signature", "sanitizer", "isa", "ticket", "expires", "case"}));
  KnownBug bug;
  ABSL_RETURN_IF_ERROR(table.Read("signature", bug.signature));
  ABSL_RETURN_IF_ERROR(table.Read("ticket", bug.ticket));
  ABSL_RETURN_IF_ERROR(table.Read("isa", bug.isa));
  ABSL_RETURN_IF_ERROR(table.Read("case", bug.case_name));
  bug.case_name = RegressionCaseName(bug.case_name);
  absl::AsciiStrToUpper(&bug.isa);
  if (!bug.isa.empty() && !bug.isa.starts_with("AVX") && !bug.isa.starts_with("SSE"))
    return table.Find("isa")->Error("expected an instruction set as oneDNN names it, such as AVX2");
  if (const TomlValue* const sanitizer = table.Find("sanitizer")) {
    ABSL_ASSIGN_OR_RETURN(const size_t index, sanitizer->AsChoice(kBuildNames));
    bug.sanitizer = kBuildNames[index];
  }
  const TomlValue* const expires = table.Find("expires");
  if (bug.signature.empty() || bug.ticket.empty() || expires == nullptr)
    return table.Error("expected a 'signature', a 'ticket' and the day on which it 'expires'");
  const auto* const text = expires->If<std::string>();
  if (expires->date()) {
    bug.expires = *expires->date();
  } else if (text == nullptr || !absl::ParseCivilTime(*text, &bug.expires)) {
    return expires->Error("expected a day, such as 2030-01-31");
  }
  return bug;
}

absl::StatusOr<std::vector<KnownBug>> ParseBugs(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const TomlValue root, TomlValue::Parse(text));
  int64_t format = kKnownBugsFormat;
  ABSL_RETURN_IF_ERROR(root.ReadWithin("format", kKnownBugsFormat, kKnownBugsFormat, format));
  ABSL_RETURN_IF_ERROR(root.RequireTable({"format", "bugs"}));
  std::vector<KnownBug> bugs;
  if (root.Find("bugs") == nullptr) return bugs;
  ABSL_ASSIGN_OR_RETURN(const auto tables, root.Find("bugs")->AsArray());
  for (const TomlValue& table : tables) {
    ABSL_ASSIGN_OR_RETURN(bugs.emplace_back(), ReadBug(table));
  }
  return bugs;
}

}  // namespace

bool KnownBug::HasExpired() const {
  return absl::ToCivilDay(absl::Now(), absl::UTCTimeZone()) > expires;
}

absl::StatusOr<KnownBugs> KnownBugs::Load(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxCaseBytes));
  KnownBugs known;
  known.cases_ = path.parent_path() / "cases";
  ABSL_ASSIGN_OR_RETURN(known.bugs_, InContext(ParseBugs(text), path.string()));
  return known;
}

absl::StatusOr<KnownBugs> KnownBugs::LoadOrDefault(const std::filesystem::path& path) {
  if (!path.empty()) return Load(path);
  const std::filesystem::path own = OwnRepro() / "known_bugs.toml";
  return FileSize(own).ok() ? Load(own) : KnownBugs();
}

const KnownBug* KnownBugs::Excuse(const Found& found) const {
  const auto excuse = std::ranges::find_if(bugs_, [&](const KnownBug& bug) {
    return bug.signature == found.signature && bug.AppliesTo(found) && !bug.HasExpired();
  });
  return excuse == bugs_.end() ? nullptr : &*excuse;
}

std::optional<Finding> KnownBugs::FindStale() const {
  for (const KnownBug& bug : bugs_) {
    if (bug.HasExpired())
      return Finding{"known-bug-expired",
                     absl::StrCat("the entry for ", bug.ticket, " (", bug.signature,
                                  ") expired on ", absl::FormatCivilTime(bug.expires))};
    if (!bug.case_name.empty() && !FindRegressionCase(cases_, bug.case_name))
      return Finding{"known-bug-without-case",
                     absl::StrCat(bug.ticket, ": there is no case '", bug.case_name, "' in ",
                                  cases_.string())};
  }
  return std::nullopt;
}

std::string RegressionCaseName(const std::filesystem::path& path) {
  const std::string file = path.filename();
  return file.substr(0, file.find('.'));
}

std::optional<std::filesystem::path> FindRegressionCase(const std::filesystem::path& folder,
                                                        std::string_view name) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& file = entry.path();
    if (RegressionCaseName(file) == name &&
        (file.extension() == ".toml" || file.extension() == ".bin"))
      return file;
  }
  return std::nullopt;
}

}  // namespace temper
