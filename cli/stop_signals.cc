#include "cli/training_signals.h"

#include <atomic>
#include <csignal>

namespace temper {
namespace {

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): set by a signal.
std::atomic<int> stop_signal = 0;

}  // namespace

void CatchStopSignals() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    int none = 0;
    stop_signal.compare_exchange_strong(none, signal);
  };
  action.sa_flags = SA_RESTART;
  // Batch systems and resource limits announce the end of a job with the last four.
  for (const int signal : {SIGINT, SIGTERM, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM})
    sigaction(signal, &action, nullptr);
  struct sigaction hang_up = {};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

int StopSignal() { return stop_signal; }

}  // namespace temper
