// What LeakSanitizer asks of the program before it looks for leaks.

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace {

const pid_t first_process = getpid();

// Whether a thread of this process, other than the caller, is running or waiting for a core.
bool AnotherThreadRuns() {
  std::error_code error;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", error)) {
    if (task.path().filename() == std::to_string(gettid())) continue;
    std::ifstream status(task.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("State:\tR") || line.starts_with("State:\tD")) return true;
    }
  }
  return false;
}

// ASan allocates as it sets up a new thread, but LSan does not scan that thread's stack until the
// set-up has ended. It would report those blocks as leaks. libFuzzer starts a thread just before
// its first input, so a short replay on a busy machine meets that. A thread that never sleeps ends
// the wait by the time limit.
void AwaitStartingThreads() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (AnotherThreadRuns() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the sanitizer's names.
extern "C" {

// LSan is off in a forked child, which has lost the threads that held pointers to live blocks.
int __lsan_is_turned_off() {
  if (getpid() != first_process) return 1;
  AwaitStartingThreads();
  return 0;
}

// NVIDIA's driver never frees some of its blocks. Temper's own leaks of GPU resources are found on
// the simulated GPU.
const char* __lsan_default_suppressions() { return "leak:libcuda.so\n"; }
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
