#include "sanitizers/guarded_memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/check.h"
#include "runtime/memory/system_memory.h"

namespace temper {
namespace {

size_t PageBytes() { return static_cast<size_t>(getpagesize()); }
size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

absl::StatusOr<std::byte*> GuardedMemory::Allocate(size_t bytes, size_t alignment) {
  const size_t inner = RoundUp(bytes, PageBytes());
  void* const mapping =
      mmap(nullptr, inner + 2 * PageBytes(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return absl::ResourceExhaustedError(
        absl::StrCat("the system refused ", bytes, " bytes of guarded memory"));
  std::byte* const first = static_cast<std::byte*>(mapping) + PageBytes();
  if (mprotect(first, inner, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, inner + 2 * PageBytes());
    return absl::ResourceExhaustedError(
        absl::StrCat("the system refused ", bytes, " bytes of guarded memory"));
  }
  const size_t offset = side_ == GuardSide::kEnd ? inner - RoundUp(bytes, alignment) : 0;
  ASAN_POISON_MEMORY_REGION(first, offset);
  ASAN_POISON_MEMORY_REGION(first + offset + bytes, inner - offset - bytes);
  const std::scoped_lock lock(mutex_);
  blocks_.emplace(first, Pages{inner, true});
  return first + offset;
}

void GuardedMemory::Free(std::byte* block, size_t /*bytes*/) {
  const std::scoped_lock lock(mutex_);
  const auto found = Find(block);
  TEMPER_CHECK(found != blocks_.end());
  ASAN_UNPOISON_MEMORY_REGION(found->first, found->second.bytes);
  munmap(found->first - PageBytes(), found->second.bytes + 2 * PageBytes());
  blocks_.erase(found);
}

size_t GuardedMemory::capacity_bytes() const { return SystemMemory()->capacity_bytes(); }

void GuardedMemory::SetWritable(const std::byte* address, bool writable) {
  const std::scoped_lock lock(mutex_);
  const auto found = Find(address);
  if (found == blocks_.end() || found->second.writable == writable) return;
  TEMPER_CHECK(mprotect(found->first, found->second.bytes,
                        writable ? PROT_READ | PROT_WRITE : PROT_READ) == 0);
  found->second.writable = writable;
}

GuardedMemory::Blocks::iterator GuardedMemory::Find(const std::byte* address) {
  auto found = blocks_.upper_bound(address);
  if (found == blocks_.begin()) return blocks_.end();
  --found;
  // The end counts too, since an empty block has no other address.
  return address <= found->first + found->second.bytes ? found : blocks_.end();
}

}  // namespace temper
