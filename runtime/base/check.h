#pragma once

namespace temper {

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace temper

// States an invariant of our own code, in every build. Bad input never reaches one.
#define TEMPER_CHECK(condition)                         \
  (__builtin_expect(static_cast<bool>(condition), true) \
       ? void()                                         \
       : ::temper::CheckFailed(#condition, __FILE__, __LINE__))
