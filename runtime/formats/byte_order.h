#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace temper {

// Converts numbers of `size` bytes between a file's big-endian order and that of the host.
inline void SwapBytes(std::span<std::byte> bytes, size_t size) {
  for (size_t first = 0; size > 1 && first < bytes.size(); first += size)
    std::ranges::reverse(bytes.subspan(first, size));
}

}  // namespace temper
