#pragma once

#include <string>
#include <string_view>

namespace temper {

// What begins the line of a finding that `Print` wrote.
inline constexpr std::string_view kFindingMarker = "TEMPER FINDING: ";

// A bug that an oracle or a sanitizer caught.
struct Finding {
  // The signature's first part, such as "wrong-value".
  std::string_view kind() const {
    return std::string_view(signature).substr(0, signature.find(':'));
  }
  // The first node that the details name, or "".
  std::string GuiltyNode() const;

  // "kind: place". Findings with one signature are taken to have one cause.
  std::string signature;
  std::string details;
};

// Writes it to standard error, in the form that `FindInLog` reads.
void Print(const Finding& finding);

}  // namespace temper
