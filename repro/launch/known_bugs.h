#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/civil_time.h"

#include "repro/case/case.h"
#include "sanitizers/reports/finding.h"

// Reads repro/known_bugs.toml, the list of findings that a team accepts for the time being.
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
  std::string case_name;   // The regression case that must still fail with it, or empty.
};

class KnownBugs {
 public:
  // Errors give the line and the key.
  static absl::StatusOr<KnownBugs> Load(const std::filesystem::path& path);
  // If `path` is empty, this loads the project's own list, or gives an empty one if there is none.
  static absl::StatusOr<KnownBugs> LoadOrDefault(const std::filesystem::path& path);

  bool empty() const { return bugs_.empty(); }
  const std::vector<KnownBug>& bugs() const { return bugs_; }
  // Returns the entry that excuses a finding and has not expired, or null.
  const KnownBug* Excuse(const Found& found) const;
  // Returns a finding for the first entry that has expired or whose case is missing.
  std::optional<Finding> FindStale() const;

 private:
  std::filesystem::path cases_;
  std::vector<KnownBug> bugs_;
};

// A regression case is a file NAME.toml, or NAME.TARGET.bin for a byte-level target. These two
// convert between NAME and the file.
std::string RegressionCaseName(const std::filesystem::path& path);
std::optional<std::filesystem::path> FindRegressionCase(const std::filesystem::path& folder,
                                                        std::string_view name);

}  // namespace temper
