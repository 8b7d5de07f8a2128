#pragma once

#include <sanitizer/asan_interface.h>

#include <cstddef>
#include <memory>
#include <string>

// Lets ASan check accesses inside pools and arenas. Without ASan, nothing here has any effect.
namespace temper {

inline constexpr bool kPoisoning = __has_feature(address_sanitizer);
// This many bytes stay poisoned after each block, so that ASan sees an overrun.
inline constexpr size_t kRedZoneBytes = kPoisoning ? 64 : 0;

inline void Poison([[maybe_unused]] const std::byte* data, [[maybe_unused]] size_t bytes) {
  ASAN_POISON_MEMORY_REGION(data, bytes);
}
inline void Unpoison([[maybe_unused]] const std::byte* data, [[maybe_unused]] size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
}

// Allocates one byte on the heap, only so that ASan records the stack of this call.
inline std::unique_ptr<char> NewStackMarker() {
  return kPoisoning ? std::make_unique<char>() : nullptr;
}
// Returns that stack, with one frame on each line, or "" for null.
std::string StackOf(const char* stack_marker);

}  // namespace temper
