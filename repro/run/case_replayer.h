#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "repro/case/case.h"
#include "repro/launch/verdict.h"
#include "repro/run/case_runner.h"

// Replays cases in this process, for temper_replay and for exported tests. Progress is printed to
// standard output for people, and sent to the parent as the messages of repro/launch/protocol.h.
namespace temper {

struct ReplaySettings {
  // How many schedules to try after a workload's own. The default is 40, or 4 if each needs a
  // process. Setting this or `only` also leaves out the sweep of a case that has faults.
  std::optional<int64_t> schedules;
  std::optional<int64_t> only;  // Runs just this schedule. The case's own is 0.
  bool trace = false;           // Prints every scheduling event.
  bool handovers = false;       // Sends a message at each change of the running thread.
  bool free_running = false;    // Lets threads run in parallel, with no scheduler.
  bool sweep = false;           // Makes each call through a seam fail in turn.
  std::string results;          // If not empty, a folder in which to save what kernels compute.
};

class TraceReporter;

// Runs each case under its own schedule and then under others, and notices the checks that no run
// made. At most one replayer may exist at a time, since it installs handlers for crashes.
class CaseReplayer {
 public:
  explicit CaseReplayer(ReplaySettings settings);

  // Stops at the first finding. If every run is clean, the verdict may still be an error for which
  // `IsMissedCheck` or `IsSkipped` holds. A case that this host cannot make fail as it once did
  // still runs, since it may fail in another way. `index` goes into `protocol::CaseStarted`.
  Verdict Replay(const Case& c, size_t index = 0);

 private:
  const ReplaySettings settings_;
  const std::shared_ptr<TraceReporter> reporter_;
  CaseRunner runner_;
};

// Runs a case that has a `process` table once, as the last work of this process. The caller then
// returns from main or unloads the library. See `RunToTheEndOfThisProcess`.
void ReplayUntilExit(Case c, const ReplaySettings& settings);

}  // namespace temper
