#include "sanitizers/seams/simgpu/address_space.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "runtime/base/check.h"
#include "runtime/memory/allocator.h"
#include "runtime/memory/poison.h"

namespace temper {
namespace {

// New blocks are filled with this byte, which makes a NaN in every float type.
constexpr std::byte kFreshByte{0xff};

bool IsPoisoned([[maybe_unused]] const GpuAccess& access) {
#if __has_feature(address_sanitizer)
  return __asan_region_is_poisoned(const_cast<void*>(access.data), access.bytes) != nullptr;
#else
  return false;
#endif
}

// Under ASan, work runs on copies of exactly the size that it declared, so that ASan sees any
// overrun.
void RunOnCopies(const GpuWork& work, std::span<std::byte* const> contents) {
  const std::vector<GpuAccess>& accesses = work.accesses;
  std::vector<std::vector<std::byte>> copies(accesses.size());
  std::vector<std::byte*> addresses(accesses.size());
  for (size_t i = 0; i < accesses.size(); ++i) {
    if (contents[i] == nullptr) continue;
    size_t first = 0;  // Accesses to the same array share the first one's copy.
    while (contents[first] != contents[i] || accesses[first].bytes != accesses[i].bytes) ++first;
    if (first == i) copies[i].assign(contents[i], contents[i] + accesses[i].bytes);
    addresses[i] = copies[first].data();
  }
  work.run(addresses);
  for (size_t i = 0; i < accesses.size(); ++i) {
    if (accesses[i].writes) std::copy_n(addresses[i], accesses[i].bytes, contents[i]);
  }
}

[[noreturn]] void FailAsFreed(const char* name, std::string_view what) {
  FailOnGpu("gpu-use-after-free", "a use of freed GPU memory",
            absl::StrCat(name, " is queued on memory that ", what));
}

}  // namespace

AddressSpace::AddressSpace(std::shared_ptr<RawMemory> device, std::shared_ptr<RawMemory> pinned)
    : device_(std::move(device)), pinned_(std::move(pinned)) {}

AddressSpace::~AddressSpace() {
  while (!blocks_.empty()) Release(blocks_.begin());
}

absl::StatusOr<std::byte*> AddressSpace::Allocate(Memory memory, size_t bytes) {
  const bool is_device = memory == Memory::kDevice;
  ABSL_ASSIGN_OR_RETURN(
      std::byte* const contents,
      Source(memory).Allocate(bytes, is_device ? sizeof(int64_t) : kVectorAlignment));
  std::fill_n(contents, bytes, kFreshByte);
  void* const address =
      is_device ? mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : contents;
  TEMPER_CHECK(address != MAP_FAILED);
  return blocks_.emplace(static_cast<std::byte*>(address), Block{memory, bytes, contents})
      .first->first;
}

void AddressSpace::Free(Memory memory, std::byte* block, const StreamClock& seen) {
  const auto found = blocks_.find(block);
  if (found == blocks_.end() || found->second.memory != memory)
    FailOnGpu("gpu-misuse: bad free", "a bad free of GPU memory",
              "the address is not that of a live block of that kind");
  for (const PendingAccess& queued : found->second.pending) {
    if (!queued.HasEnded(seen)) FailAsFreed(queued.name, "is being returned to the driver");
  }
  Release(found);
}

void AddressSpace::Release(Blocks::iterator block) {
  const auto& [memory, bytes, contents, pending] = block->second;
  Unpoison(block->first, bytes);
  if (memory == Memory::kDevice) munmap(block->first, bytes);
  Source(memory).Free(contents, bytes);
  blocks_.erase(block);
}

AddressSpace::Blocks::value_type& AddressSpace::Find(const char* name, const GpuAccess& access) {
  const auto* const data = static_cast<const std::byte*>(access.data);
  const auto next = blocks_.upper_bound(data);
  const auto found = next == blocks_.begin() ? blocks_.end() : std::prev(next);
  if (found == blocks_.end() || found->second.memory != access.memory ||
      data + access.bytes > found->first + found->second.bytes) {
    FailOnGpu(absl::StrCat("gpu-bad-address: ", name), "a bad address on the GPU",
              absl::StrCat(access.bytes, " bytes are not within one block of ",
                           access.memory == Memory::kDevice ? "device" : "pinned", " memory"));
  }
  if (!IsPoisoned(access)) return *found;
  if (IsPoisoned({data, 1})) FailAsFreed(name, "is back in its pool");
  FailOnGpu(absl::StrCat("gpu-bad-address: ", name), "a bad address on the GPU",
            absl::StrCat(access.bytes, " bytes reach past the end of a buffer"));
}

void AddressSpace::CheckAndRecord(const GpuWork& work, int stream, const StreamClock& clock,
                                  const StreamClock& seen) {
  for (const GpuAccess& access : work.accesses) {
    if (access.data == nullptr) continue;
    std::vector<PendingAccess>& pending = Find(work.name, access).second.pending;
    std::erase_if(pending, [&](const PendingAccess& queued) { return queued.HasEnded(seen); });
    const auto* const begin = static_cast<const std::byte*>(access.data);
    const PendingAccess queued{work.name,     begin,  begin + access.bytes,
                               access.writes, stream, clock[stream]};
    for (const PendingAccess& earlier : pending) {
      if (earlier.end <= queued.begin || queued.end <= earlier.begin) continue;
      // The host fills an upload's source just before it queues the copy, without waiting for any
      // stream. So any earlier access that the host has not seen end is a conflict.
      if (access.memory == Memory::kPinned && !access.writes)
        FailAsFreed(earlier.name, "the host has filled anew");
      if (earlier.HasEnded(clock) || (!earlier.writes && !queued.writes)) continue;
      const auto verb = [](const PendingAccess& v) { return v.writes ? "write" : "read"; };
      FailOnGpu(absl::StrCat("gpu-race: ", verb(queued), " after ", verb(earlier)),
                "a race between GPU streams",
                absl::StrCat(work.name, " on stream ", stream, " may ", verb(queued),
                             " memory that ", earlier.name, " on stream ", earlier.stream,
                             " may still ", verb(earlier), "; no event or wait orders them"));
    }
    // This access replaces an earlier one of the same stream, range and kind, since whatever
    // conflicts with the earlier access also conflicts with this one.
    std::erase_if(pending, [&](const PendingAccess& earlier) {
      return earlier.stream == stream && earlier.begin == queued.begin &&
             earlier.end == queued.end && earlier.writes == queued.writes;
    });
    pending.push_back(queued);
  }
}

void AddressSpace::Run(const GpuWork& work) {
  std::vector<std::byte*> contents;
  for (const GpuAccess& access : work.accesses) {
    contents.emplace_back();
    if (access.data == nullptr) continue;
    const auto& [address, block] = Find(work.name, access);
    contents.back() = block.contents + (static_cast<const std::byte*>(access.data) - address);
  }
  kPoisoning ? RunOnCopies(work, contents) : work.run(contents);
}

}  // namespace temper
