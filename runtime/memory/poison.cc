#include "runtime/memory/poison.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace temper {

std::string StackOf([[maybe_unused]] const char* stack_marker) {
  std::string stack;
#if __has_feature(address_sanitizer)
  std::array<void*, 24> frames;
  int thread = 0;
  const size_t count = __asan_get_alloc_stack(const_cast<char*>(stack_marker), frames.data(),
                                              frames.size(), &thread);
  for (size_t i = 1; i < count; ++i) {
    // The symbolizer gives one string for each inlined function. The last names the real frame.
    std::array<char, 8192> names = {};
    __sanitizer_symbolize_pc(frames[i], "%f %L", names.data(), names.size() - 2);
    std::string_view outermost;
    for (const char* name = names.data(); *name != 0; name += outermost.size() + 1)
      outermost = name;
    absl::StrAppend(&stack, "    #", i, " ", outermost, "\n");
  }
#endif
  return stack;
}

}  // namespace temper
