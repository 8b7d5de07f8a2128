#include "runtime/base/check.h"

#include <cstdio>
#include <cstdlib>

namespace temper {

void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: CHECK failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace temper
