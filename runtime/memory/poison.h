#pragma once

#include <sanitizer/asan_interface.h>

#include <cstddef>
#include <memory>
#include <string>

// Lets ASan see into pools and arenas. Without ASan it all comes to nothing.
namespace temper {

inline constexpr bool kPoisoning = __has_feature(address_sanitizer);
// Left poisoned after each block.
inline constexpr size_t kRedZoneBytes = kPoisoning ? 64 : 0;

inline void Poison([[maybe_unused]] const std::byte* data, [[maybe_unused]] size_t bytes) {
  ASAN_POISON_MEMORY_REGION(data, bytes);
}
inline void Unpoison([[maybe_unused]] const std::byte* data, [[maybe_unused]] size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
}

// A byte of heap, for which ASan remembers the stack of this call.
inline std::unique_ptr<char> NewWitness() {
  return kPoisoning ? std::make_unique<char>() : nullptr;
}
// That stack, a frame to a line. Empty for null.
std::string StackOf(const char* witness);

}  // namespace temper
