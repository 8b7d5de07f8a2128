#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

#include "runtime/base/status.h"

namespace temper {

struct Invocation {
  std::vector<std::string> arguments;  // The first is the program's path. No shell is involved.
  std::map<std::string, std::string> environment;  // On top of ours.
};

// A child whose standard output and error are kept. It is killed when this object, or this
// process, ends.
class Process {
 public:
  static absl::StatusOr<std::unique_ptr<Process>> Start(const Invocation& invocation);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // The exit status, or 128 plus the signal. Nothing if it still runs after `timeout`.
  std::optional<int> Wait(absl::Duration timeout);
  void Signal(int signal) const;

  std::string output() const;
  // From `offset` on, so that a caller can follow it.
  std::string errors(size_t offset = 0) const;

 private:
  Process();

  const int output_;
  const int errors_;
  pid_t id_ = -1;
  std::optional<int> status_;
};

struct ProcessResult {
  std::optional<int> status;  // Nothing if it ran out of time.
  std::string output;
  std::string errors;
};

absl::StatusOr<ProcessResult> RunProcess(const Invocation& invocation, absl::Duration timeout);

}  // namespace temper
