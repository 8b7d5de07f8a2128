#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/gpu/gpu_streams.h"
#include "sanitizers/seams/simgpu/work.h"

namespace temper {

// The simulated GPU's blocks, and the queued work that touches them. An address on the device is
// one of inaccessible pages; the bytes lie elsewhere. Every misuse is a finding. Not thread-safe.
class AddressSpace {
 public:
  using Memory = GpuDriver::Memory;

  AddressSpace(std::shared_ptr<RawMemory> device, std::shared_ptr<RawMemory> pinned);
  AddressSpace(const AddressSpace&) = delete;
  AddressSpace& operator=(const AddressSpace&) = delete;
  ~AddressSpace();

  size_t blocks() const { return blocks_.size(); }
  absl::StatusOr<std::byte*> Allocate(Memory memory, size_t bytes);
  // `seen` is what the host has seen end, here and below.
  void Free(Memory memory, std::byte* block, const StreamClock& seen);

  // Notes work that is being queued. `clock` is what it follows, and counts the work itself.
  void Visit(const GpuWork& work, int stream, const StreamClock& clock, const StreamClock& seen);
  void Run(const GpuWork& work);

 private:
  struct Visitor {
    bool HasEnded(const StreamClock& clock) const { return number <= clock[stream]; }

    const char* name;
    const std::byte* begin;
    const std::byte* end;
    bool writes;
    int stream;
    int64_t number;
  };
  struct Block {
    Memory memory;
    size_t bytes;
    std::byte* contents;
    std::vector<Visitor> visitors;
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
