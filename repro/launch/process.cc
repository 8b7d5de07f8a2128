#include "repro/launch/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "absl/time/clock.h"

#include "repro/launch/protocol.h"

// `Process` calls fork and execve itself, because the child must run code between the two: it asks
// to die with its parent, leaves the parent's process group and keeps the message descriptor.
// posix_spawn cannot do the first, and reproc none of the three. reproc also detects an exit by a
// pipe that the child inherits, which a case's orphaned forks would hold open.

namespace temper {
namespace {

// Appending keeps the writes of a child's forks from overwriting each other.
int NewMemoryFile(const char* name) {
  const int file = memfd_create(name, MFD_CLOEXEC);
  if (file >= 0) fcntl(file, F_SETFL, O_APPEND);
  return file;
}

absl::Status CannotStart(std::string_view program, int error) {
  return absl::UnavailableError(
      absl::StrCat("cannot start ", program, ": ", std::generic_category().message(error)));
}

std::string ReadFrom(int file, size_t offset) {
  std::string contents;
  std::array<char, 1 << 16> chunk;
  for (;;) {
    const ssize_t count =
        pread(file, chunk.data(), chunk.size(), static_cast<off_t>(offset + contents.size()));
    if (count <= 0) return contents;
    contents.append(chunk.data(), count);
  }
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> MergedEnvironment(const std::map<std::string, std::string>& extra) {
  std::vector<std::string> entries;
  entries.reserve(extra.size());
  for (const auto& [name, value] : extra) entries.push_back(absl::StrCat(name, "=", value));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!extra.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  return entries;
}

}  // namespace

int StatusFromWait(int raw) { return WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw); }

Process::Process()
    : output_(NewMemoryFile("output")),
      errors_(NewMemoryFile("errors")),
      messages_(NewMemoryFile("messages")) {
  // Unlike a pipe, a socket can be written to without the risk of SIGPIPE.
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input_.data());
}

Process::~Process() {
  Signal(SIGKILL);
  if (id_ > 0 && !status_) waitpid(id_, nullptr, 0);
  for (const int file : {output_, errors_, messages_, input_[0], input_[1]}) close(file);
}

absl::StatusOr<std::unique_ptr<Process>> Process::Start(const Invocation& invocation) {
  std::unique_ptr<Process> process(new Process);
  if (std::min({process->output_, process->errors_, process->messages_, process->input_[0]}) < 0)
    return CannotStart(invocation.arguments[0], errno);
  std::map<std::string, std::string> variables = invocation.environment;
  if (invocation.sends_messages)
    variables[protocol::kDescriptorVariable] = absl::StrCat(process->messages_);
  std::vector<std::string> arguments = invocation.arguments;
  std::vector<std::string> environment = MergedEnvironment(variables);
  const std::vector<char*> argv = Pointers(arguments);
  const std::vector<char*> envp = Pointers(environment);
  if (access(argv[0], X_OK) == 0) process->id_ = fork();
  if (process->id_ < 0) return CannotStart(arguments[0], errno);
  if (process->id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    if (invocation.sends_messages) fcntl(process->messages_, F_SETFD, 0);
    dup2(process->input_[1], STDIN_FILENO);
    dup2(process->output_, STDOUT_FILENO);
    dup2(process->errors_, STDERR_FILENO);
    execve(argv[0], argv.data(), envp.data());
    std::perror(argv[0]);
    _exit(127);
  }
  return process;
}

std::optional<int> Process::Wait(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  while (!status_) {
    if (int raw = 0; waitpid(id_, &raw, WNOHANG) == id_) {
      status_ = StatusFromWait(raw);
    } else if (absl::Now() >= deadline) {
      break;
    } else {
      absl::SleepFor(std::min(absl::Milliseconds(2), timeout));
    }
  }
  return status_;
}

void Process::Signal(int signal) const {
  if (id_ > 0 && !status_) kill(id_, signal);
}

bool Process::Send(std::string_view text) const {
  return !status_ && send(input_[0], text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text);
}

std::string Process::output(size_t offset) const { return ReadFrom(output_, offset); }
std::string Process::errors(size_t offset) const { return ReadFrom(errors_, offset); }
std::string Process::messages(size_t offset) const { return ReadFrom(messages_, offset); }

absl::StatusOr<ProcessResult> RunProcess(const Invocation& invocation, absl::Duration timeout) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Process> process, Process::Start(invocation));
  const std::optional<int> status = process->Wait(timeout);
  return ProcessResult{status, process->output(), process->errors(), process->messages()};
}

absl::StatusOr<int> RunAttached(const Invocation& invocation, bool quiet_output) {
  std::vector<std::string> arguments = invocation.arguments;
  std::vector<std::string> environment = MergedEnvironment(invocation.environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (quiet_output) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0].c_str(), &actions, nullptr,
                                 Pointers(arguments).data(), Pointers(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return CannotStart(arguments[0], error);
  // While the child runs, it decides what Ctrl-C means: gdb, for one, only pauses its program.
  const auto handler = std::signal(SIGINT, SIG_IGN);
  int raw = 0;
  waitpid(child, &raw, 0);
  std::signal(SIGINT, handler);
  if (WIFSIGNALED(raw) && WTERMSIG(raw) == SIGINT) std::raise(SIGINT);
  return StatusFromWait(raw);
}

}  // namespace temper
