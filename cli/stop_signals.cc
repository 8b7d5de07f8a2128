#include "cli/stop_signals.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

namespace temper {
namespace {

using Clock = std::chrono::steady_clock;

// A wrapper such as `timeout` or `make` passes on a signal that this process has also received
// directly. Signals within this window therefore count as one.
constexpr std::chrono::seconds kRepeatedSignalWindow(1);

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): set by a signal.
std::atomic<int> stop_signal = 0;
std::atomic<Clock::time_point> stop_time = Clock::time_point::max();
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void Note(int signal) {
  if (int none = 0; stop_signal.compare_exchange_strong(none, signal)) stop_time = Clock::now();
}

void NoteOrEnd(int signal) {
  Note(signal);
  if (Clock::now() - kRepeatedSignalWindow < stop_time.load()) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void Catch(int signal, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void CatchStopSignals(SecondCtrlC second) {
  Catch(SIGINT, second == SecondCtrlC::kIsNoted ? Note : NoteOrEnd);
  // Batch systems and resource limits announce the end of a job with the last four.
  for (const int signal : {SIGTERM, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM})
    Catch(signal, Note);
  struct sigaction hang_up = {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) Catch(SIGHUP, Note);
}

int StopSignal() { return stop_signal; }

bool InterruptedSoon() {
  const Clock::time_point deadline = Clock::now() + kRepeatedSignalWindow;
  while (!Interrupted() && Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return Interrupted();
}

}  // namespace temper
