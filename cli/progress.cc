#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <indicators/progress_bar.hpp>
#include <iostream>

#include "absl/time/clock.h"

namespace temper {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr size_t kBarWidth = 20;
constexpr size_t kMaxStatus = 56;  // The line must not wrap at 80 columns.

// A wrapper such as `timeout` or `make` passes on a signal that the process has also got itself.
constexpr std::chrono::seconds kRepeatedSignalWindow(1);

using Clock = std::chrono::steady_clock;

// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): set by a signal.
std::atomic<Clock::time_point> first_interrupt = Clock::time_point::min();

void NoteInterrupt(int signal) {
  const Clock::time_point now = Clock::now();
  Clock::time_point first = Clock::time_point::min();
  if (first_interrupt.compare_exchange_strong(first, now)) return;
  if (signal != SIGINT || now - first < kRepeatedSignalWindow) return;
  std::signal(SIGINT, SIG_DFL);
  std::raise(SIGINT);
}

}  // namespace

Progress::Progress(absl::Duration between_lines) : between_lines_(between_lines) {
  if (isatty(STDERR_FILENO) != 0)
    bar_ = std::make_unique<indicators::ProgressBar>(indicators::option::BarWidth{kBarWidth},
                                                     indicators::option::Stream{std::cerr});
}

Progress::~Progress() {
  if (bar_ != nullptr) std::cerr << kEraseLine;
}

void Progress::Show(double done, const std::string& status) {
  if (absl::Now() < next_) return;
  next_ = absl::Now() + (bar_ != nullptr ? absl::Milliseconds(100) : between_lines_);
  if (bar_ == nullptr) return Note(status);
  std::cerr << kEraseLine;
  bar_->set_option(indicators::option::PostfixText{status.substr(0, kMaxStatus)});
  // At 100 it would end its line.
  bar_->set_progress(static_cast<size_t>(std::clamp(done * 100, 0.0, 99.0)));
}

void Progress::Note(std::string_view line) const {
  std::cerr << (bar_ != nullptr ? kEraseLine : "") << line << "\n";
}

void CatchInterrupts() {
  struct sigaction action = {};
  action.sa_handler = NoteInterrupt;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  for (const int signal : {SIGHUP, SIGPIPE}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction before = {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
}

bool Interrupted() { return first_interrupt.load() != Clock::time_point::min(); }

}  // namespace temper
