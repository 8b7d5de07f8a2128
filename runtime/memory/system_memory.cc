#include "runtime/memory/system_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "runtime/base/cgroup.h"

namespace temper {
namespace {

constexpr size_t kCacheLineBytes = 64;
constexpr size_t kHugePageBytes = size_t{2} << 20;  // Fixed: by the hardware.
constexpr int kLongestLine = 80;

MemoryInfo WithinCgroup(MemoryInfo machine) {
  const std::optional<CgroupMemory> group = CgroupMemoryLimit();
  if (!group) return machine;
  return {std::min(machine.total_bytes, group->limit_bytes),
          std::min(machine.free_bytes, group->free_bytes)};
}

class Heap final : public RawMemory {
 public:
  explicit Heap(bool pooled) : pooled_(pooled) {}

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
  bool blocks_are_reusable() const override { return pooled_; }

  // The kernel's estimate of what is available counts the page cache, which it would give up.
  absl::StatusOr<MemoryInfo> Info() const override {
    std::ifstream file("/proc/meminfo");
    MemoryInfo info;
    std::string name;
    for (size_t kilobytes = 0; file >> name >> kilobytes; file.ignore(kLongestLine, '\n')) {
      if (name == "MemTotal:") info.total_bytes = kilobytes << 10;
      if (name == "MemAvailable:") return WithinCgroup({info.total_bytes, kilobytes << 10});
    }
    return absl::UnavailableError("/proc/meminfo does not say how much is free; set memory_limit");
  }

 private:
  const bool pooled_;
};

}  // namespace

std::shared_ptr<RawMemory> SystemMemory(bool pooled) { return std::make_shared<Heap>(pooled); }

}  // namespace temper
