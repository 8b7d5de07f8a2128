#include "sanitizers/reports/finding.h"

#include <cstdio>

#include "absl/strings/str_cat.h"

namespace temper {

std::string Finding::NamedNode() const {
  constexpr std::string_view kOpening = "node '";
  const size_t opening = details.find(kOpening);
  const size_t end = details.find("' (", opening);
  if (end == std::string::npos) return "";
  return details.substr(opening + kOpening.size(), end - opening - kOpening.size());
}

void Print(const Finding& finding) {
  std::fputs(
      absl::StrCat("\n", kFindingMarker, finding.signature, "\n", finding.details, "\n").c_str(),
      stderr);
}

}  // namespace temper
