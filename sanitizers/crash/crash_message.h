#pragma once

#include <cstdio>
#include <string>

namespace temper {

// While this object lives, its text is written to `stream` if a sanitizer or a fatal signal ends
// the process. The text is made beforehand, since TSan may end a process while it holds a lock that
// `free` needs. Only one such object may live at a time, and none in a fuzz target, since libFuzzer
// needs the same hooks.
class CrashMessage {
 public:
  explicit CrashMessage(std::FILE* stream, std::string text = "");
  CrashMessage(const CrashMessage&) = delete;
  CrashMessage& operator=(const CrashMessage&) = delete;
  ~CrashMessage();

  void set_text(std::string text) { text_ = std::move(text); }
  // Writes the text now.
  void WriteNow() const;

 private:
  std::FILE* const stream_;
  std::string text_;
};

}  // namespace temper
