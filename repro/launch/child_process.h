#pragma once

#include <span>
#include <string>

#include "repro/case/case.h"
#include "repro/launch/process.h"
#include "repro/launch/verdict.h"

namespace temper {

struct ChildOutcome {
  Verdict verdict;
  std::string output;  // Its trace, if asked for, and its trace hash.
};

// Runs a case that has a `process` table in the replay program, or the host, that stands beside the
// running program. An Unavailable error means that it could not be started.
ChildOutcome RunInChildProcess(const Case& c, std::span<const std::string> flags = {});

// The program in `folder` that gets the runtime as `c` says. Its own arguments are to follow.
Invocation InvocationFor(const Case& c, const std::filesystem::path& folder);

// What the output and the status of a replay program say.
Verdict VerdictOf(const ProcessResult& result);

}  // namespace temper
