#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"

#include "runtime/base/status.h"

// Starts other programs. A process's "status" is its exit status, or 128 plus the number of the
// signal that ended it, as in a shell.
namespace temper {

// Converts what waitpid gives into a status.
int StatusFromWait(int raw);

// How to start a program.
struct Invocation {
  std::vector<std::string> arguments;  // The first is the program's path. No shell is involved.
  std::map<std::string, std::string> environment;  // These add to, or replace, our own variables.
  bool sends_messages = false;                     // The child gets a descriptor for protocol.h.
};

// A child process. What it writes is kept in memory, so the child never waits for a reader and its
// output outlives it. The child is killed when this object is destroyed, or when the thread that
// started it ends. It has its own process group, so Ctrl-C reaches only the parent.
class Process {
 public:
  // Returns an Unavailable error if the program cannot be started.
  static absl::StatusOr<std::unique_ptr<Process>> Start(const Invocation& invocation);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Returns the child's status, or nothing if it still runs after `timeout`.
  std::optional<int> Wait(absl::Duration timeout);
  // Does nothing once `Wait` has seen the child end.
  void Signal(int signal) const;
  // Writes to the child's standard input. Returns false if the child is known to have ended.
  bool Send(std::string_view text) const;

  // What the child has written so far to its standard output, its standard error and its message
  // descriptor. Each skips the first `offset` bytes, so that a caller can read only what is new.
  std::string output(size_t offset = 0) const;
  std::string errors(size_t offset = 0) const;
  std::string messages(size_t offset = 0) const;

 private:
  Process();

  const int output_;
  const int errors_;
  const int messages_;
  std::array<int, 2> input_ = {-1, -1};  // The parent's end, and the child's.
  pid_t id_ = -1;
  std::optional<int> status_;
};

struct ProcessResult {
  std::optional<int> status;  // Nothing if the process ran out of time.
  std::string output;
  std::string errors;
  std::string messages;  // Lines for `protocol::Decode`.
};

// Runs a program to its end, or kills it after `timeout`.
absl::StatusOr<ProcessResult> RunProcess(const Invocation& invocation, absl::Duration timeout);

// Runs a program from PATH on our own terminal, and returns its status. With `quiet_output`, its
// standard output goes to our standard error.
absl::StatusOr<int> RunAttached(const Invocation& invocation, bool quiet_output);

}  // namespace temper
