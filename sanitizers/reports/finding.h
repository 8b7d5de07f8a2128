#pragma once

#include <string>
#include <string_view>

namespace temper {

// A finding leaves a crashing process as text, and is read back from logs and stored reports. So
// these phrases are part of a format, and must keep their spelling.
//
// Begins the line that holds a finding's signature.
inline constexpr std::string_view kFindingMarker = "TEMPER FINDING: ";
// In the details of a fault on a guard page, one of these follows the distance from the buffer.
inline constexpr std::string_view kBytesPastEnd = " bytes past the end of ";
inline constexpr std::string_view kBytesBeforeStart = " bytes before the start of ";

// A bug that an oracle or a sanitizer caught.
struct Finding {
  // The signature's first part, such as "wrong-value".
  std::string_view kind() const {
    return std::string_view(signature).substr(0, signature.find(':'));
  }
  // Returns the first node that the details name in the form of Graph::Describe, or "". This is
  // only a hint, for drawing the graph and for the minimizer's first attempt.
  std::string NamedNode() const;

  // "kind: place". Findings with one signature are taken to have one cause.
  std::string signature;
  // For people to read. See FindingDetails in describe.h for the order of its parts.
  std::string details;
};

// Writes the finding to standard error, in the form that FindInLog reads.
void Print(const Finding& finding);

}  // namespace temper
