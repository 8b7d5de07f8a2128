#pragma once

#include <functional>

namespace temper {

// While one lives, `speak` is called if a sanitizer or a fatal signal ends the process. One may
// live at a time, and not in a fuzz target, since libFuzzer needs the same hooks.
class LastWords {
 public:
  explicit LastWords(std::function<void()> speak);
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  ~LastWords();

 private:
  std::function<void()> speak_;
};

}  // namespace temper
