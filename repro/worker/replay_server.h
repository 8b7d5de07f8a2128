#pragma once

#include <string_view>

namespace temper {

// Ends the output of each request, before its exit status.
inline constexpr std::string_view kStatusLine = "\nexit status: ";

// The body of `temper_replay --serve`. Each line of standard input holds the program's arguments,
// between tabs, and runs in a fork. The forks share the loaded libraries, ONNX's schemas and the
// symbolizer, which take most of a small case's time. They look for no heap leaks.
int ServeReplays();

}  // namespace temper
