#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/base/threading.h"
#include "runtime/base/tuning.h"
#include "runtime/gpu/element_kernel.h"
#include "runtime/memory/raw_memory.h"

namespace temper {

struct GpuCounts;  // Internal.

// A vendor's libraries, such as cuDNN, with their handles. Kernels cast this to the concrete type.
class GpuLibraries {
 public:
  virtual ~GpuLibraries() = default;
  // Forgets the handles, which must not be destroyed once the driver has begun to unload.
  virtual void Abandon() = 0;
  // The runtime calls this once, before it prepares any kernel.
  virtual void SetTuning(const Tuning& /*tuning*/) {}
};

// The device seam: the part of CUDA's runtime API that Temper uses, with CUDA's rules. Give an
// implementation to RuntimeOptions::gpu. It must be thread-safe. The runtime frees every block,
// stream and event that it creates.
//
// A failed call also leaves its error as the calling thread's last error. Once queued work has
// failed, every call fails. Once the driver has begun to unload, every call gives
// FailedPrecondition.
class GpuDriver {
 public:
  // The GPU's own memory, or host memory that the GPU can copy to and from.
  enum class Memory : uint8_t { kDevice, kPinned };
  using Stream = void*;
  using Event = void*;

  virtual ~GpuDriver() = default;

  virtual absl::StatusOr<MemoryInfo> Info() = 0;
  // Means the same as RawMemory::blocks_are_reusable.
  virtual bool blocks_are_reusable() const = 0;
  // Returns a block that is aligned to at least 64, or ResourceExhausted. `bytes` is never 0.
  virtual absl::StatusOr<std::byte*> Allocate(Memory memory, size_t bytes) = 0;
  // Frees a block. This need not wait for queued work that uses the block.
  virtual absl::Status Free(Memory memory, std::byte* block) = 0;

  // A stream runs its work in order, and in no order with other streams.
  virtual absl::StatusOr<Stream> CreateStream() = 0;
  virtual absl::Status SynchronizeStream(Stream stream) = 0;
  virtual absl::Status DestroyStream(Stream stream) = 0;

  virtual absl::StatusOr<Event> CreateEvent() = 0;
  // Makes the event stand for all the work that has been queued on the stream so far.
  virtual absl::Status Record(Event event, Stream stream) = 0;
  // Makes the stream's later work wait for the work that the event stands for at this moment.
  virtual absl::Status Follow(Stream stream, Event event) = 0;
  // Returns at once whether the event's work has ended.
  virtual absl::StatusOr<bool> IsReached(Event event) = 0;
  virtual absl::Status SynchronizeEvent(Event event) = 0;
  virtual absl::Status DestroyEvent(Event event) = 0;

  // Queues a copy into memory of the kind `to`, from the other kind.
  virtual absl::Status Copy(Memory to, std::byte* destination, const std::byte* source,
                            size_t bytes, Stream stream) = 0;
  // Queues a copy within the GPU's own memory. The two ranges do not overlap.
  virtual absl::Status CopyOnDevice(std::byte* destination, const std::byte* source, size_t bytes,
                                    Stream stream) = 0;
  // Queues a kernel. If the launch is refused, only TakeLastError shows that.
  virtual void Launch(const ElementKernel& kernel, const ElementOperands& operands,
                      const void* params, Stream stream) = 0;
  // Returns and clears the calling thread's last error.
  virtual absl::Status TakeLastError() = 0;

  // Opens the vendor's libraries with a handle for each stream. Returns null if there are none.
  virtual absl::StatusOr<std::unique_ptr<GpuLibraries>> OpenLibraries(
      std::span<const Stream> streams, Threading& threading) = 0;
};

// The stream on which a kernel queues its work. It is valid only during one Kernel::Launch.
struct GpuQueue {
  // Queues `kernel`, and returns the driver's error if it refuses the launch.
  absl::Status Launch(const ElementKernel& kernel, const ElementOperands& operands,
                      const void* params) const;

  GpuDriver& driver;
  GpuDriver::Stream handle;  // With CUDA, a cudaStream_t.
  int stream;                // The stream's index in its runtime.
  GpuCounts& counts;
};

}  // namespace temper
