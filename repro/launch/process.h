#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"

#include "runtime/base/status.h"

namespace temper {

// Of what waitpid gives: the exit status, or 128 plus the signal.
int StatusIn(int raw);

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

  // Its status, or nothing if it still runs after `timeout`.
  std::optional<int> Wait(absl::Duration timeout);
  void Signal(int signal) const;
  // To its standard input. Returns whether it still listens.
  bool Send(std::string_view text) const;

  // From `offset` on, so that a caller can follow them.
  std::string output(size_t offset = 0) const;
  std::string errors(size_t offset = 0) const;

 private:
  Process();

  const int output_;
  const int errors_;
  std::array<int, 2> input_ = {-1, -1};  // Our end, and the child's.
  pid_t id_ = -1;
  std::optional<int> status_;
};

struct ProcessResult {
  std::optional<int> status;  // Nothing if it ran out of time.
  std::string output;
  std::string errors;
};

absl::StatusOr<ProcessResult> RunProcess(const Invocation& invocation, absl::Duration timeout);

// Runs a program from PATH on our own terminal, and returns its status as `Wait` does. With
// `quiet_output`, its standard output goes to our standard error.
absl::StatusOr<int> RunAttached(const Invocation& invocation, bool quiet_output);

}  // namespace temper
