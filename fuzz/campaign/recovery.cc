#include "fuzz/campaign/recovery.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "fuzz/campaign/campaign_folder.h"
#include "fuzz/campaign/targets.h"
#include "runtime/base/file.h"

namespace temper {

bool IsBlank(std::string_view contents) {
  return std::ranges::all_of(contents, [](char c) { return c == '\0' || absl::ascii_isspace(c); });
}

bool IsCutShort(const FindingRecord& record, std::string_view contents) {
  if (!record.is_case()) return std::ssize(contents) < record.input_bytes;
  // A case that the harness stored ends with its steps. Only a case that a person wrote, which has
  // no `found` table, may have no steps.
  const bool has_steps = absl::StrContains(contents, "steps = [");
  if (has_steps && contents.ends_with("]\n")) return absl::StrContains(contents, '\0');
  const absl::StatusOr<Case> c = ParseCase(contents);
  return !c.ok() || (!has_steps && (c->found || c->graphs.empty()));
}

std::optional<FindingRecord> RebuildRecord(const std::filesystem::path& folder) {
  const std::string report = ReadFile(folder / "report.txt").value_or("");
  FindingRecord record{.id = folder.filename(),
                       .signature = report.substr(0, report.find('\n')),
                       .target = "unknown",
                       .sanitizer = "asan",
                       .isa = InstructionSets()[0],
                       .input = Exists(folder / "case.toml") ? "case.toml" : "input.bin"};
  const std::string input = ReadFile(folder / record.input).value_or("");
  record.input_bytes = std::ssize(input);
  if (!record.is_case()) {
    // The sanitizer's stack trace names the source file of the target.
    for (const std::string_view target : kAllFuzzTargets) {
      const std::string_view subfolder = IsBindingTarget(target) ? "bindings/" : "";
      if (absl::StrContains(report, absl::StrCat("fuzz/targets/", subfolder, target, ".cc")))
        record.target = target;
    }
  } else if (const absl::StatusOr<Case> c = ParseCase(input); c.ok() && c->found) {
    record.signature = c->found->signature;
    record.sanitizer = c->found->sanitizer;
    record.isa = c->found->isa;
    record.kernels = KernelsIn(c->found->libraries);
  }
  if (CampaignFolder::IdOf(record.signature) != record.id) return std::nullopt;
  return record;
}

}  // namespace temper
