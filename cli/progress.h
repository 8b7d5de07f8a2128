#pragma once

#include <memory>
#include <string>

#include "absl/time/time.h"

namespace indicators {
class ProgressBar;
}

namespace temper {

// On standard error: a live bar on a terminal, and in a log a plain line now and then.
class Progress {
 public:
  explicit Progress(absl::Duration between_lines = absl::Seconds(5));
  ~Progress();

  // `done` goes from 0 to 1.
  void Show(double done, const std::string& status);
  // A line that stays.
  void Note(std::string_view line) const;

 private:
  const absl::Duration between_lines_;
  std::unique_ptr<indicators::ProgressBar> bar_;  // Null in a log.
  absl::Time next_;
};

}  // namespace temper
