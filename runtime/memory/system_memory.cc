#include "runtime/memory/system_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace temper {
namespace {

constexpr size_t kCacheLineBytes = 64;
constexpr size_t kHugePageBytes = size_t{2} << 20;

class Heap final : public RawMemory {
 public:
  absl::StatusOr<std::byte*> Allocate(size_t bytes, size_t /*alignment*/) override {
    const bool huge = bytes >= kHugePageBytes;
    void* block = nullptr;
    if (posix_memalign(&block, huge ? kHugePageBytes : kCacheLineBytes, bytes) != 0) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the system refused ", bytes, " bytes of memory"));
    }
    // Kernels stream through large weights; huge pages spare them most TLB misses.
    if (huge) madvise(block, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(block);
  }
  void Free(std::byte* block, size_t /*bytes*/) override { std::free(block); }
  bool blocks_are_reusable() const override { return true; }
  size_t capacity_bytes() const override {
    return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) *
           static_cast<size_t>(sysconf(_SC_PAGESIZE));
  }
};

}  // namespace

std::shared_ptr<RawMemory> SystemMemory() { return std::make_shared<Heap>(); }

}  // namespace temper
