#include "repro/launch/process.h"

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

namespace temper {
namespace {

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

int StatusIn(int raw) { return WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw); }

Process::Process()
    : output_(memfd_create("output", MFD_CLOEXEC)), errors_(memfd_create("errors", MFD_CLOEXEC)) {
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input_.data());
}

Process::~Process() {
  Signal(SIGKILL);
  if (id_ > 0 && !status_) waitpid(id_, nullptr, 0);
  for (const int file : {output_, errors_, input_[0], input_[1]}) close(file);
}

absl::StatusOr<std::unique_ptr<Process>> Process::Start(const Invocation& invocation) {
  std::vector<std::string> arguments = invocation.arguments;
  std::vector<std::string> environment = MergedEnvironment(invocation.environment);
  const std::vector<char*> argv = Pointers(arguments);
  const std::vector<char*> envp = Pointers(environment);
  std::unique_ptr<Process> process(new Process);
  if (process->output_ >= 0 && process->errors_ >= 0 && process->input_[0] >= 0 &&
      access(argv[0], X_OK) == 0)
    process->id_ = fork();
  if (process->id_ < 0)
    return absl::UnavailableError(
        absl::StrCat("cannot start ", arguments[0], ": ", std::generic_category().message(errno)));
  if (process->id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);  // Ctrl-C goes to us alone, and we decide how children end.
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
      status_ = StatusIn(raw);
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

absl::StatusOr<ProcessResult> RunProcess(const Invocation& invocation, absl::Duration timeout) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Process> process, Process::Start(invocation));
  const std::optional<int> status = process->Wait(timeout);
  return ProcessResult{status, process->output(), process->errors()};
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
  if (error != 0)
    return absl::UnavailableError(
        absl::StrCat("cannot start ", arguments[0], ": ", std::generic_category().message(error)));
  // Ctrl-C is the child's while it runs.
  const auto handler = std::signal(SIGINT, SIG_IGN);
  int raw = 0;
  waitpid(child, &raw, 0);
  std::signal(SIGINT, handler);
  if (WIFSIGNALED(raw) && WTERMSIG(raw) == SIGINT) std::raise(SIGINT);
  return StatusIn(raw);
}

}  // namespace temper
