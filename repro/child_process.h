#pragma once

#include <string>

#include "repro/case/case.h"
#include "repro/verdict.h"

namespace temper {

struct ChildOutcome {
  Verdict verdict;
  std::string output;  // Its trace, if asked for, and its trace hash.
};

// Runs a case that has a `process` table in the replay program, or the host, that stands beside the
// running program. An Unavailable error means that it could not be started.
ChildOutcome RunInChildProcess(const Case& c, bool trace);

}  // namespace temper
