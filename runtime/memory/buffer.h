#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "runtime/base/status.h"

namespace temper {

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Shared ownership of a range of bytes. The last copy frees it, on whichever thread.
struct Buffer {
  // Uninitialised host memory that belongs to no runtime.
  static absl::StatusOr<Buffer> OnHeap(size_t bytes);

  std::span<std::byte> bytes() const { return {data.get(), size}; }

  std::shared_ptr<std::byte> data;
  size_t size = 0;
};

}  // namespace temper
