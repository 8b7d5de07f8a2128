#pragma once

namespace temper {

// Prints "FILE:LINE: CHECK failed: CONDITION" and aborts. The harness parses that line.
[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace temper

// Aborts if `condition` is false, in every build. It is for invariants of the code itself. Bad
// input must give an absl::Status instead.
#define TEMPER_CHECK(condition)                         \
  (__builtin_expect(static_cast<bool>(condition), true) \
       ? void()                                         \
       : ::temper::CheckFailed(#condition, __FILE__, __LINE__))
