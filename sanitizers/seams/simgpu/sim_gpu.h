#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "runtime/base/process.h"
#include "runtime/memory/system_memory.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/fault_injector.h"
#include "sanitizers/seams/simgpu/address_space.h"
#include "sanitizers/seams/simgpu/work_queues.h"

namespace temper {

struct SimGpuOptions {
  // These two store the bytes of device memory and of pinned memory. The driver returns their
  // errors.
  std::shared_ptr<RawMemory> memory = SystemMemory();
  std::shared_ptr<RawMemory> pinned = SystemMemory();
  // If set, a fault at Fault::At::kDevice can fail any kernel or copy as it runs.
  std::shared_ptr<FaultInjector> faults;
  // If set, the device has a thread that runs queued work whenever the thread is scheduled.
  // Otherwise work runs as late as possible, which is when the host waits for it.
  std::shared_ptr<Threading> threading;
};

// A GPU in software that enforces CUDA's rules. A broken rule prints a finding and ends the
// process, even if the values would have come out right. Thread-safe, but TSan does not take its
// calls as ordering the threads.
class SimGpu final : public GpuDriver {
 public:
  explicit SimGpu(SimGpuOptions options = {});
  ~SimGpu() override;

  // Joins the device's thread. Later work runs when the host waits for it.
  void Stop();
  // Returns a finding if any block, stream, event or handle is still live. Call this after the
  // runtime has been destroyed.
  std::optional<Finding> FindLeftovers();

  absl::StatusOr<MemoryInfo> Info() override;
  bool blocks_are_reusable() const override { return options_.memory->blocks_are_reusable(); }
  absl::StatusOr<std::byte*> Allocate(Memory memory, size_t bytes) override;
  absl::Status Free(Memory memory, std::byte* block) override;
  absl::StatusOr<Stream> CreateStream() override;
  absl::Status SynchronizeStream(Stream stream) override;
  absl::Status DestroyStream(Stream stream) override;
  absl::StatusOr<Event> CreateEvent() override;
  absl::Status Record(Event event, Stream stream) override;
  absl::Status Follow(Stream stream, Event event) override;
  absl::StatusOr<bool> IsReached(Event event) override;
  absl::Status SynchronizeEvent(Event event) override;
  absl::Status DestroyEvent(Event event) override;
  absl::Status Copy(Memory to, std::byte* destination, const std::byte* source, size_t bytes,
                    Stream stream) override;
  absl::Status CopyOnDevice(std::byte* destination, const std::byte* source, size_t bytes,
                            Stream stream) override;
  void Launch(const ElementKernel& kernel, const ElementOperands& operands, const void* params,
              Stream stream) override;
  absl::Status TakeLastError() override;
  absl::StatusOr<std::unique_ptr<GpuLibraries>> OpenLibraries(std::span<const Stream> streams,
                                                              Threading& threading) override;

  // The remaining public methods are for the emulated libraries.
  absl::Status Enqueue(Stream stream, GpuWork work);
  // Whether the driver has begun to unload, at exit.
  static bool IsUnloaded();
  // A scheduling point.
  void Yield(Site site = Site::current()) const;
  // The driver owns each library handle until it is destroyed.
  void AddHandle(std::shared_ptr<void> handle);
  void DestroyHandle(void* handle);

 private:
  // Runs `body` under the lock, unless the device has failed or the driver is unloaded.
  absl::Status Call(absl::FunctionRef<absl::Status()> body);
  // Runs `body` under the lock even then, since resources can always be released.
  absl::Status Release(absl::FunctionRef<void()> body);
  // Like Call, for a body that returns a value.
  template <typename T>
  absl::StatusOr<T> CallForValue(absl::FunctionRef<absl::StatusOr<T>()> body);

  // The methods below require `mutex_`.
  absl::Status DeviceStatus();
  absl::Status SetLastError(absl::Status status);
  int& IndexOf(Stream stream);
  StreamClock& PointOf(Event event);
  void* NewHandle();
  void RunOne(std::span<const int> ready);
  absl::Status RunUntil(const StreamClock& point);

  // The main loop of the device's thread.
  void Serve();

  const SimGpuOptions options_;
  const ForkCheck fork_;
  const int64_t trace_id_;  // The atomic that stands for this device in a trace.

  std::mutex mutex_;  // Never held across a scheduling point.
  AddressSpace memory_;
  WorkQueues queues_;
  uintptr_t last_handle_ = 0;
  std::map<Stream, int> streams_;
  std::map<Event, StreamClock> events_;
  std::map<void*, std::shared_ptr<void>> handles_;
  std::map<std::thread::id, Failure> last_errors_;
  Failure sticky_error_;

  std::unique_ptr<Monitor> wake_;  // Wakes the device's thread.
  bool stopping_ = false;
  std::unique_ptr<Thread> thread_;
};

}  // namespace temper
