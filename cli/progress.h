#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace indicators {
class ProgressBar;
}

namespace temper {

// Shows progress on standard error. A terminal gets a live bar. A file or a pipe gets a plain line
// at the start, and then one every `between_lines`.
class Progress {
 public:
  explicit Progress(absl::Duration between_lines = absl::Seconds(5));
  ~Progress();

  // `done` goes from 0 to 1. A call that comes too soon after the last one shows nothing.
  void Show(double done, const std::string& status);
  // Prints a line that the bar does not overwrite.
  void Note(std::string_view line) const;

 private:
  const absl::Duration between_lines_;
  std::unique_ptr<indicators::ProgressBar> bar_;  // Null unless standard error is a terminal.
  absl::Time next_;                               // When Show prints again.
};

}  // namespace temper
