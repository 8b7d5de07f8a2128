#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/gpu/gpu_streams.h"
#include "sanitizers/seams/simgpu/work.h"

namespace temper {

// The simulated GPU's memory blocks, and the queued work that accesses them. A device address
// points to inaccessible pages, so that the host faults if it touches one; the bytes are stored
// elsewhere. Every misuse is a finding. work_queues.h explains the clocks. Not thread-safe.
class AddressSpace {
 public:
  using Memory = GpuDriver::Memory;

  AddressSpace(std::shared_ptr<RawMemory> device, std::shared_ptr<RawMemory> pinned);
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;
  ~AddressSpace();

  size_t blocks() const { return blocks_.size(); }
  absl::StatusOr<std::byte*> Allocate(Memory memory, size_t bytes);
  // Here and below, `seen` is the work that the host knows to have ended.
  void Free(Memory memory, std::byte* block, const StreamClock& seen);

  // Checks work that is being queued against all earlier accesses that may not have ended, and
  // records its accesses. `clock` is the stream's clock, which already counts this work.
  void CheckAndRecord(const GpuWork& work, int stream, const StreamClock& clock,
                      const StreamClock& seen);
  // Executes the work on the stored bytes.
  void Run(const GpuWork& work);

 private:
  // A queued read or write of a range of bytes.
  struct PendingAccess {
    bool HasEnded(const StreamClock& clock) const { return number <= clock[stream]; }

    const char* name;
    const std::byte* begin;
    const std::byte* end;
    bool writes;
    int stream;
    int64_t number;  // The work's position in its stream, from 1.
  };
  struct Block {
    Memory memory;
    size_t bytes;
    std::byte* contents;
    std::vector<PendingAccess> pending;
  };
  using Blocks = std::map<std::byte*, Block, std::less<>>;

  RawMemory& Source(Memory memory) const { return memory == Memory::kDevice ? *device_ : *pinned_; }
  Blocks::value_type& Find(const char* name, const GpuAccess& access);
  void Release(Blocks::iterator block);

  const std::shared_ptr<RawMemory> device_;
  const std::shared_ptr<RawMemory> pinned_;
  Blocks blocks_;
};

}  // namespace temper
