#include "sanitizers/reports/source_kind.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace temper {

SourceKind SourceKindOf(std::string_view path) {
  // The folders inside tests/ are named after the top-level folders, so they must not decide.
  if (path.starts_with("tests/") || path.ends_with("_test.cc") ||
      absl::StrContains(path, "kernels/testing/"))
    return SourceKind::kTest;
  // The innermost known folder decides, since a checkout may itself be in a folder such as "fuzz".
  SourceKind kind = SourceKind::kProduct;
  for (const std::string_view folder : absl::StrSplit(path, '/')) {
    if (folder == "runtime" || folder == "kernels" || folder == "cli") kind = SourceKind::kProduct;
    if (folder == "sanitizers" || folder == "repro" || folder == "fuzz")
      kind = SourceKind::kHarness;
    if (folder == "tests") kind = SourceKind::kTest;
  }
  return kind;
}

}  // namespace temper
