#include "bindings/c/heap_reserve.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

namespace temper {
namespace {

// Fixed: the reserve is static. It takes address space, but no memory until it is used.
constexpr size_t kReserveBytes = size_t{32} << 20;
constexpr size_t kLargestReserveBlock = size_t{1} << 20;  // Fixed: a small part of the reserve.
// Fixed: a page. Larger blocks get only half of the reserve, so that an error can still be built.
constexpr size_t kSmallBlock = 4096;
constexpr size_t kMallocAlignment = alignof(std::max_align_t);

// Hands out blocks whose sizes are powers of two. A freed block serves only its own size again.
class Reserve {
 public:
  // Returns null if there is no room.
  void* Take(size_t bytes, size_t alignment) {
    if (bytes > kLargestReserveBlock || alignment > kSmallBlock) return nullptr;
    // The header lies in the gap that the alignment leaves at the start of the block.
    const size_t size = std::bit_ceil(bytes + alignment + 1);
    const std::scoped_lock lock(mutex_);
    Header*& free_blocks = free_[std::countr_zero(size)];
    std::byte* block = nullptr;
    if (free_blocks != nullptr) {
      block = reinterpret_cast<std::byte*>(std::exchange(free_blocks, free_blocks->block));
    } else if (used_ + size <= (size > kSmallBlock ? kReserveBytes / 2 : kReserveBytes)) {
      block = memory_.data() + std::exchange(used_, used_ + size);
    } else {
      return nullptr;
    }
    std::byte* const data = block + alignment - reinterpret_cast<uintptr_t>(block) % alignment;
    new (data - sizeof(Header)) Header{reinterpret_cast<Header*>(block), size};
    return data;
  }

  bool Holds(const void* data) const {
    return reinterpret_cast<uintptr_t>(data) - reinterpret_cast<uintptr_t>(memory_.data()) <
           kReserveBytes;
  }

  void Return(void* data) {
    const Header header = static_cast<Header*>(data)[-1];
    const std::scoped_lock lock(mutex_);
    Header*& free_blocks = free_[std::countr_zero(header.size)];
    free_blocks = new (header.block) Header{free_blocks, header.size};
  }

 private:
  struct Header {
    Header* block;  // The start of this block, or, in a free block, the next free one.
    size_t size;
  };
  static_assert(sizeof(Header) == kMallocAlignment);

  std::mutex mutex_;
  std::array<Header*, 64> free_{};  // By the logarithm of the size.
  size_t used_ = 0;
  alignas(kMallocAlignment) std::array<std::byte, kReserveBytes> memory_{};
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): there is one heap.
constinit Reserve reserve;
constinit std::atomic<bool> malloc_has_failed = false;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void* AllocateOrNull(size_t bytes, std::align_val_t requested = {}) noexcept {
  const size_t alignment = std::max(static_cast<size_t>(requested), kMallocAlignment);
  bytes = std::max<size_t>(bytes, 1);
  void* data = nullptr;
  if (alignment == kMallocAlignment) {
    data = std::malloc(bytes);
  } else if (posix_memalign(&data, alignment, bytes) != 0) {
    data = nullptr;
  }
  if (data != nullptr) return data;
  malloc_has_failed = true;
  return reserve.Take(bytes, alignment);
}

void* AllocateOrThrow(size_t bytes, std::align_val_t alignment = {}) {
  void* const data = AllocateOrNull(bytes, alignment);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}

void Deallocate(void* data) noexcept {
  reserve.Holds(data) ? reserve.Return(data) : std::free(data);
}

}  // namespace

bool HeapIsExhausted() {
  if (!malloc_has_failed) return false;
  // Without `volatile`, the compiler would drop the allocation and take it for a success.
  void* volatile const probe = std::malloc(kLargestReserveBlock);
  if (probe == nullptr) return true;
  std::free(probe);
  malloc_has_failed = false;
  return false;
}

}  // namespace temper

// NOLINTBEGIN(readability-identifier-naming): bindings/CMakeLists.txt gives these names to oneDNN.
extern "C" int temper_reserve_posix_memalign(void** data, size_t alignment, size_t bytes) {
  *data = temper::AllocateOrNull(bytes, std::align_val_t{alignment});
  return *data != nullptr ? 0 : ENOMEM;
}

extern "C" void temper_reserve_free(void* data) { temper::Deallocate(data); }
// NOLINTEND(readability-identifier-naming)

// All forms are replaced, since a sanitizer's own forms do not call each other.
using std::align_val_t;
using std::nothrow_t;
using temper::AllocateOrNull;
using temper::AllocateOrThrow;
using temper::Deallocate;

void* operator new(size_t bytes) { return AllocateOrThrow(bytes); }
void* operator new[](size_t bytes) { return AllocateOrThrow(bytes); }
void* operator new(size_t bytes, align_val_t to) { return AllocateOrThrow(bytes, to); }
void* operator new[](size_t bytes, align_val_t to) { return AllocateOrThrow(bytes, to); }
void* operator new(size_t bytes, const nothrow_t&) noexcept { return AllocateOrNull(bytes); }
void* operator new[](size_t bytes, const nothrow_t&) noexcept { return AllocateOrNull(bytes); }
void* operator new(size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return AllocateOrNull(bytes, to);
}
void* operator new[](size_t bytes, align_val_t to, const nothrow_t&) noexcept {
  return AllocateOrNull(bytes, to);
}
void operator delete(void* data) noexcept { Deallocate(data); }
void operator delete[](void* data) noexcept { Deallocate(data); }
void operator delete(void* data, size_t) noexcept { Deallocate(data); }
void operator delete[](void* data, size_t) noexcept { Deallocate(data); }
void operator delete(void* data, align_val_t) noexcept { Deallocate(data); }
void operator delete[](void* data, align_val_t) noexcept { Deallocate(data); }
void operator delete(void* data, size_t, align_val_t) noexcept { Deallocate(data); }
void operator delete[](void* data, size_t, align_val_t) noexcept { Deallocate(data); }
void operator delete(void* data, const nothrow_t&) noexcept { Deallocate(data); }
void operator delete[](void* data, const nothrow_t&) noexcept { Deallocate(data); }
void operator delete(void* data, align_val_t, const nothrow_t&) noexcept { Deallocate(data); }
void operator delete[](void* data, align_val_t, const nothrow_t&) noexcept { Deallocate(data); }
