#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "repro/case/case.h"
#include "repro/launch/process.h"

// `temper compare` and `temper replay --builds` also run the temper_replay of commits that are
// older than protocol.h, release 0.1.0 among them. Such a program sends no messages, and prints its
// results instead. These functions are the only readers of that text, which can never change.
namespace temper {

// Returns the encoded messages that a current program would have sent, as far as replaying and
// comparing need them. `arguments` are the program's.
std::string MessagesOfOlderBuild(std::span<const std::string> arguments,
                                 const ProcessResult& result);

// Returns the status with which an older `temper_replay --serve` ends the output of a request, or
// nothing if `output` does not end so yet.
std::optional<int> StatusOfOlderServer(std::string_view output);

// Returns the case in format 1, for a build that cannot read it as it is. Format 1 cannot state
// `expect = "either"`, so such a build takes a clean refusal of that case for a bad case.
std::string WriteCaseInFormat1(Case c);

}  // namespace temper
