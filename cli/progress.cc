#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <indicators/progress_bar.hpp>
#include <iostream>

#include "absl/time/clock.h"

namespace temper {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr size_t kBarWidth = 20;
constexpr size_t kMaxStatus = 56;  // The line must not wrap at 80 columns.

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
  // At 100 percent the bar would print a newline.
  bar_->set_progress(static_cast<size_t>(std::clamp(done * 100, 0.0, 99.0)));
}

void Progress::Note(std::string_view line) const {
  std::cerr << (bar_ != nullptr ? kEraseLine : "") << line << "\n";
}

}  // namespace temper
