#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/base/threading.h"
#include "runtime/gpu/element_kernel.h"
#include "runtime/memory/raw_memory.h"

namespace temper {

// The vendor's libraries, with their handles. Kernels know the concrete type.
class GpuLibraries {
 public:
  virtual ~GpuLibraries() = default;
  // Forgets the handles, which must not be destroyed once the driver has begun to unload.
  virtual void Abandon() = 0;
};

// The device seam: the part of CUDA's runtime API that Temper uses, with CUDA's rules. Thread-safe.
//
// A failed call also leaves its error as the calling thread's last error. Once queued work has
// failed, every call fails. Once the driver has begun to unload, every call gives
// FailedPrecondition.
class GpuDriver {
 public:
  enum class Memory : uint8_t { kDevice, kPinned };
  using Stream = void*;
  using Event = void*;

  virtual ~GpuDriver() = default;

  virtual absl::StatusOr<MemoryInfo> Info() = 0;
  // As RawMemory's.
  virtual bool blocks_are_reusable() const = 0;
  // `bytes` is not 0. The block is aligned to at least 64.
  virtual absl::StatusOr<std::byte*> Allocate(Memory memory, size_t bytes) = 0;
  // It need not wait for work that uses the block.
  virtual absl::Status Free(Memory memory, std::byte* block) = 0;

  // A stream runs its work in order, and in no order with other streams.
  virtual absl::StatusOr<Stream> CreateStream() = 0;
  virtual absl::Status SynchronizeStream(Stream stream) = 0;
  virtual absl::Status DestroyStream(Stream stream) = 0;

  virtual absl::StatusOr<Event> CreateEvent() = 0;
  virtual absl::Status Record(Event event, Stream stream) = 0;
  // The stream's later work follows what the event stands for now.
  virtual absl::Status Follow(Stream stream, Event event) = 0;
  virtual absl::StatusOr<bool> IsReached(Event event) = 0;
  virtual absl::Status SynchronizeEvent(Event event) = 0;
  virtual absl::Status DestroyEvent(Event event) = 0;

  // Copies into memory of the kind `to`, from the other kind, when the stream gets there.
  virtual absl::Status Copy(Memory to, std::byte* destination, const std::byte* source,
                            size_t bytes, Stream stream) = 0;
  // A launch that is refused shows only as the last error.
  virtual void Launch(const ElementKernel& kernel, const ElementOperands& operands,
                      const void* params, Stream stream) = 0;
  virtual absl::Status TakeLastError() = 0;

  // Null if there are none. They get a handle for each of the streams.
  virtual absl::StatusOr<std::unique_ptr<GpuLibraries>> OpenLibraries(
      std::span<const Stream> streams, Threading& threading) = 0;
};

}  // namespace temper
