#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/time/civil_time.h"

#include "repro/case/case.h"
#include "repro/launch/verdict.h"

namespace temper {

struct KnownBug {
  bool AppliesTo(const Found& where) const {
    return (sanitizer.empty() || sanitizer == where.sanitizer) && (isa.empty() || isa == where.isa);
  }
  bool HasExpired() const;

  std::string signature;
  std::string sanitizer;  // This and `isa` are empty for any.
  std::string isa;
  std::string ticket;
  absl::CivilDay expires;  // The last day, in UTC, on which it excuses anything.
  std::string case_name;   // Of the regression case that must still fail with it, or empty.
};

// The committed list of bugs that a team lives with.
class KnownBugs {
 public:
  // Errors give the line and the key.
  static absl::StatusOr<KnownBugs> Load(const std::filesystem::path& path);
  // The checkout's own list if `path` is empty, and an empty one if there is no checkout.
  static absl::StatusOr<KnownBugs> LoadOrDefault(const std::filesystem::path& path);

  bool empty() const { return bugs_.empty(); }
  const std::vector<KnownBug>& bugs() const { return bugs_; }
  // The entry, not yet expired, that excuses a finding. May be null.
  const KnownBug* Excuse(const Found& found) const;
  // An entry that has expired or whose case is missing.
  std::optional<Finding> FindStale() const;

 private:
  std::filesystem::path cases_;
  std::vector<KnownBug> bugs_;
};

// NAME.toml, or NAME.TARGET.bin for a byte-level target.
std::optional<std::filesystem::path> FindRegressionCase(const std::filesystem::path& folder,
                                                        std::string_view name);

// Replays regression cases in this program's build. A listed failure is clean, and a listed case
// that passes or fails otherwise is a finding. With no cases, it checks the list itself.
Verdict TestAgainst(const KnownBugs& known, std::span<const std::string> cases);

}  // namespace temper
