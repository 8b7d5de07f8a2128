#pragma once

#include <string>
#include <string_view>

namespace temper {

// A line of a CI log, without its colors and time stamps.
struct LogLine {
  static LogLine Clean(std::string_view raw);

  // The tag that tells parallel jobs apart: "12:" (CTest), "[asan]" or "worker-1 |". May be empty.
  std::string channel;
  std::string text;
};

}  // namespace temper
