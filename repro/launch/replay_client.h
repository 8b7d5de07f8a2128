#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"

#include "repro/launch/builds.h"
#include "repro/launch/process.h"

// Runs many cases quickly, through `temper_replay --serve`.
namespace temper {

// A case that exceeds either limit is a finding: "hang" or "out-of-memory".
struct CaseLimits {
  absl::Duration time = absl::Seconds(60);
  int64_t resident_bytes = int64_t{4} << 30;
};

// Sends requests to the fork server of one build, which it starts, and restarts, as needed. The
// server is described in repro/worker/replay_server.h. A client serves one thread.
class ReplayClient {
 public:
  explicit ReplayClient(Build build) : build_(std::move(build)) {}

  // Runs temper_replay with `arguments`, which hold no tab or newline, in a fork of the server.
  // Returns an Unavailable error if the server cannot be started, or ends.
  absl::StatusOr<ProcessResult> Run(std::vector<std::string> arguments, const CaseLimits& limits);
  // Runs the same in a new process, which is slower but also finds heap leaks.
  absl::StatusOr<ProcessResult> RunFresh(std::vector<std::string> arguments,
                                         const CaseLimits& limits) const;

 private:
  absl::Status StartServer();
  // Collects the answer to a request. The result has no status if the server ends, or the deadline
  // passes, before the request does.
  ProcessResult AwaitAnswer(absl::Time deadline);

  const Build build_;
  std::unique_ptr<Process> server_;
  // How many bytes of the server's three streams belong to earlier requests.
  size_t output_read_ = 0;
  size_t errors_read_ = 0;
  size_t messages_read_ = 0;
};

}  // namespace temper
