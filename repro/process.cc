#include "repro/process.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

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

Process::Process()
    : output_(memfd_create("output", MFD_CLOEXEC)), errors_(memfd_create("errors", MFD_CLOEXEC)) {}

Process::~Process() {
  Signal(SIGKILL);
  if (id_ > 0 && !status_) waitpid(id_, nullptr, 0);
  close(output_);
  close(errors_);
}

absl::StatusOr<std::unique_ptr<Process>> Process::Start(const Invocation& invocation) {
  std::vector<std::string> arguments = invocation.arguments;
  std::vector<std::string> environment = MergedEnvironment(invocation.environment);
  const std::vector<char*> argv = Pointers(arguments);
  const std::vector<char*> envp = Pointers(environment);
  std::unique_ptr<Process> process(new Process);
  if (process->output_ >= 0 && process->errors_ >= 0 && access(argv[0], X_OK) == 0)
    process->id_ = fork();
  if (process->id_ < 0)
    return absl::UnavailableError(
        absl::StrCat("cannot start ", arguments[0], ": ", std::generic_category().message(errno)));
  if (process->id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);  // Ctrl-C goes to us alone, and we decide how children end.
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
      status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    } else if (absl::Now() >= deadline) {
      break;
    } else {
      absl::SleepFor(absl::Milliseconds(2));
    }
  }
  return status_;
}

void Process::Signal(int signal) const {
  if (id_ > 0 && !status_) kill(id_, signal);
}

std::string Process::output() const { return ReadFrom(output_, 0); }
std::string Process::errors(size_t offset) const { return ReadFrom(errors_, offset); }

absl::StatusOr<ProcessResult> RunProcess(const Invocation& invocation, absl::Duration timeout) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Process> process, Process::Start(invocation));
  const std::optional<int> status = process->Wait(timeout);
  return ProcessResult{status, process->output(), process->errors()};
}

}  // namespace temper
