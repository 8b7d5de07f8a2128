#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "repro/case/case.h"
#include "repro/launch/process.h"
#include "repro/launch/protocol.h"
#include "repro/launch/verdict.h"

// Starts temper_replay, and reads how it ended.
namespace temper {

// As `RunProcess`, but the result has the program's messages. The program may be of any commit.
absl::StatusOr<ProcessResult> RunReplayProgram(Invocation invocation, absl::Duration timeout);

// Returns the first report in the program's standard error, or else the error that it sent. A
// process that died or ran out of time without a report gives the finding "crash" or "hang".
Verdict VerdictOf(const ProcessResult& result);

// Whether the finding is of a process that died, with no report, of a signal from outside.
bool WasKilled(const Finding& finding);

// Returns the start of the command line that runs `c` from `folder`: temper_replay, or temper_host
// if the case gets the runtime through dlopen. The caller appends the flags and the case's file.
Invocation InvocationFor(const Case& c, const std::filesystem::path& folder);

// What became of a case in a process of its own.
struct ChildOutcome {
  Verdict verdict;
  std::string output;  // What it printed for people, such as its trace.
  std::string trace_hash;
  CallCounts calls = {};
  std::vector<protocol::StepOutcome> steps;
  std::vector<protocol::ThreadSwitched> thread_switches;
};

// Runs a case that has a `process` table once, in the programs that stand beside the running one.
// `flags` are for temper_replay. An Unavailable verdict means that it could not be started.
ChildOutcome RunInChildProcess(const Case& c, std::span<const std::string> flags = {});

}  // namespace temper
