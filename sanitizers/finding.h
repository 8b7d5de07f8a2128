#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace temper {

// A bug that an oracle or a sanitizer caught.
struct Finding {
  // "kind: place". Findings with one signature are taken to have one cause.
  std::string signature;
  std::string details;
};

// Writes it to standard error, in the form that `FindInLog` reads.
void Print(const Finding& finding);

// The first finding in a process's output: one of ours, a failed CHECK or assertion, or a report of
// a sanitizer or of libFuzzer. The details are the log from there on.
std::optional<Finding> FindInLog(std::string_view log);

}  // namespace temper
