#include "sanitizers/seams/simgpu/sim_gpu.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "sanitizers/config/ignored_by_tsan.h"
#include "sanitizers/seams/simgpu/emulated_libraries.h"

namespace temper {
namespace {

// Returns what is wrong with a launch, or "" if a GPU would take it.
std::string_view FaultOf(const ElementOperands& operands) {
  const auto is_misaligned = [](const GpuArray& array) {
    return reinterpret_cast<uintptr_t>(array.data) % kGpuArrayAlignment != 0;
  };
  if (operands.count < 1) return "an empty grid";
  if (operands.lanes != 1 &&
      (operands.lanes < 1 || operands.lanes > kMaxLanes || operands.lanes % kWarpLanes != 0))
    return "teams that are not whole warps of one block";
  if (std::ranges::any_of(operands.in, is_misaligned) ||
      std::ranges::any_of(operands.out, is_misaligned))
    return "an array that is not aligned for the widest load";
  return "";
}

GpuWork ElementWork(const ElementKernel& kernel, const ElementOperands& operands,
                    const void* params) {
  GpuWork work{kernel.name};
  for (const GpuArray& array : operands.in)
    work.accesses.push_back({array.data, static_cast<size_t>(array.bytes)});
  for (const GpuArray& array : operands.out)
    work.accesses.push_back({array.data, static_cast<size_t>(array.bytes), true});
  const auto* const first = static_cast<const std::byte*>(params);
  work.run = [&kernel, operands, copy = std::vector(first, first + kernel.params_bytes)](
                 std::span<std::byte* const> addresses) {
    ElementOperands on_host = operands;
    auto address = addresses.begin();
    for (GpuArray& array : on_host.in) array.data = *address++;
    for (GpuArray& array : on_host.out) array.data = *address++;
    kernel.run_on_host(on_host, copy.data());
  };
  return work;
}

}  // namespace

// Like CUDA, the driver unloads in an exit handler that its first use registers.
bool SimGpu::IsUnloaded() {
  static std::atomic<bool> unloaded = false;
  [[maybe_unused]] static const int hooked =
      std::atexit([] { unloaded.store(true, std::memory_order_relaxed); });
  return unloaded.load(std::memory_order_relaxed);
}

SimGpu::SimGpu(SimGpuOptions options)
    : options_(std::move(options)),
      trace_id_(options_.threading != nullptr ? options_.threading->NewAtomic() : 0),
      memory_(options_.memory, options_.pinned) {
  IsUnloaded();
  if (options_.threading == nullptr) return;
  wake_ = options_.threading->NewMonitor();
  thread_ = options_.threading->Spawn("device", [this] { Serve(); }).value();
}

SimGpu::~SimGpu() { Stop(); }

void SimGpu::Stop() {
  if (thread_ == nullptr) return;
  {
    const IgnoredByTsan ignored_by_tsan;
    const MonitorLock lock(*wake_);
    stopping_ = true;
    wake_->NotifyAll();
  }
  thread_.reset();
}

void SimGpu::Serve() {
  const IgnoredByTsan ignored_by_tsan;
  const auto is_idle = [&] {
    const std::scoped_lock lock(mutex_);
    return !DeviceStatus().ok() || queues_.empty();
  };
  for (;;) {
    {
      const MonitorLock lock(*wake_);
      while (!stopping_ && is_idle()) wake_->Wait();
      if (stopping_) return;
    }
    const std::scoped_lock lock(mutex_);
    if (!queues_.empty()) RunOne(queues_.Ready());
  }
}

void SimGpu::RunOne(std::span<const int> ready) {
  // The scheduler's clock counts its points, so the schedule also chooses among the streams.
  const int64_t turn =
      options_.threading != nullptr ? absl::ToInt64Microseconds(options_.threading->Now()) : 0;
  const GpuWork work = queues_.Pop(ready[turn % ready.size()]);
  if (options_.faults != nullptr)
    sticky_error_.Update(Failure(options_.faults->Pass(Fault::At::kDevice)));
  if (DeviceStatus().ok()) memory_.Run(work);
}

absl::Status SimGpu::RunUntil(const StreamClock& point) {
  while (!queues_.See(point)) RunOne(queues_.Ready(&point));
  return DeviceStatus();
}

absl::Status SimGpu::DeviceStatus() {
  if (fork_.inherited())
    FailOnGpu("gpu-misuse: after fork", "a use of the GPU after a fork",
              "a forked child called its parent's driver");
  absl::Status status = sticky_error_.status();
  if (IsUnloaded())
    status = absl::FailedPreconditionError(
        "the GPU's driver has been unloaded, since the process is exiting");
  if (!status.ok()) queues_.Drop();
  return status;
}

absl::Status SimGpu::SetLastError(absl::Status status) {
  if (!status.ok()) last_errors_[std::this_thread::get_id()] = Failure(status);
  return status;
}

absl::Status SimGpu::Call(absl::FunctionRef<absl::Status()> body) {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  absl::Status status = DeviceStatus();
  return SetLastError(status.ok() ? body() : status);
}

absl::Status SimGpu::Release(absl::FunctionRef<void()> body) {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  absl::Status status = DeviceStatus();
  body();
  return SetLastError(status);
}

template <typename T>
absl::StatusOr<T> SimGpu::CallForValue(absl::FunctionRef<absl::StatusOr<T>()> body) {
  absl::StatusOr<T> result;
  ABSL_RETURN_IF_ERROR(Call([&] { return (result = body()).status(); }));
  return result;
}

void SimGpu::Yield(Site site) const {
  if (options_.threading != nullptr)
    options_.threading->BeforeAtomic(trace_id_, /*writes=*/false, site);
}

// Returns the handle for a new stream or event. Unlike an address, a number is never used again.
// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* SimGpu::NewHandle() { return reinterpret_cast<void*>(++last_handle_); }

int& SimGpu::IndexOf(Stream stream) {
  if (!streams_.contains(stream))
    FailOnGpu("gpu-misuse: bad stream", "a bad GPU stream",
              "the stream is the default stream, or has been destroyed");
  return streams_[stream];
}

StreamClock& SimGpu::PointOf(Event event) {
  if (!events_.contains(event))
    FailOnGpu("gpu-misuse: bad event", "a bad GPU event", "the event has been destroyed");
  return events_[event];
}

absl::StatusOr<MemoryInfo> SimGpu::Info() {
  return CallForValue<MemoryInfo>([&] { return options_.memory->Info(); });
}

absl::StatusOr<std::byte*> SimGpu::Allocate(Memory memory, size_t bytes) {
  return CallForValue<std::byte*>([&] { return memory_.Allocate(memory, bytes); });
}

absl::Status SimGpu::Free(Memory memory, std::byte* block) {
  return Release([&] { memory_.Free(memory, block, queues_.seen()); });
}

absl::StatusOr<GpuDriver::Stream> SimGpu::CreateStream() {
  return CallForValue<Stream>(
      [&] { return streams_.emplace(NewHandle(), queues_.AddStream()).first->first; });
}

absl::Status SimGpu::SynchronizeStream(Stream stream) {
  Yield();
  return Call([&] { return RunUntil(queues_.clock(IndexOf(stream))); });
}

absl::Status SimGpu::DestroyStream(Stream stream) {
  return Release([&] {
    IndexOf(stream);
    streams_.erase(stream);
  });
}

absl::StatusOr<GpuDriver::Event> SimGpu::CreateEvent() {
  return CallForValue<Event>([&] { return events_.try_emplace(NewHandle()).first->first; });
}

absl::Status SimGpu::Record(Event event, Stream stream) {
  return Call([&] {
    PointOf(event) = queues_.clock(IndexOf(stream));
    return absl::OkStatus();
  });
}

absl::Status SimGpu::Follow(Stream stream, Event event) {
  return Call([&] {
    queues_.Follow(IndexOf(stream), PointOf(event));
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> SimGpu::IsReached(Event event) {
  return CallForValue<bool>([&] { return queues_.See(PointOf(event)); });
}

absl::Status SimGpu::SynchronizeEvent(Event event) {
  Yield();
  return Call([&] { return RunUntil(PointOf(event)); });
}

absl::Status SimGpu::DestroyEvent(Event event) {
  return Release([&] {
    PointOf(event);
    events_.erase(event);
  });
}

absl::Status SimGpu::Enqueue(Stream stream, GpuWork work) {
  bool was_idle = false;
  ABSL_RETURN_IF_ERROR(Call([&] {
    was_idle = queues_.empty();
    const int index = IndexOf(stream);
    const GpuWork& queued = queues_.Push(index, std::move(work));
    memory_.CheckAndRecord(queued, index, queues_.clock(index), queues_.seen());
    return absl::OkStatus();
  }));
  if (was_idle && wake_ != nullptr) {
    const IgnoredByTsan ignored_by_tsan;
    const MonitorLock lock(*wake_);
    wake_->NotifyAll();
  }
  return absl::OkStatus();
}

absl::Status SimGpu::Copy(Memory to, std::byte* destination, const std::byte* source, size_t bytes,
                          Stream stream) {
  const bool uploads = to == Memory::kDevice;
  return Enqueue(stream,
                 {uploads ? "an upload" : "a download",
                  {{source, bytes, false, uploads ? Memory::kPinned : Memory::kDevice},
                   {destination, bytes, true, to}},
                  [bytes](std::span<std::byte* const> at) { std::copy_n(at[0], bytes, at[1]); }});
}

absl::Status SimGpu::CopyOnDevice(std::byte* destination, const std::byte* source, size_t bytes,
                                  Stream stream) {
  if (std::less()(source, destination + bytes) && std::less()(destination, source + bytes))
    FailOnGpu("gpu-misuse: overlapping copy", "a bad copy on the GPU", "its two ranges overlap");
  return Enqueue(stream,
                 {"a copy",
                  {{source, bytes}, {destination, bytes, true}},
                  [bytes](std::span<std::byte* const> at) { std::copy_n(at[0], bytes, at[1]); }});
}

void SimGpu::Launch(const ElementKernel& kernel, const ElementOperands& operands,
                    const void* params, Stream stream) {
  if (const std::string_view fault = FaultOf(operands); !fault.empty()) {
    FailOnGpu(absl::StrCat("gpu-misuse: ", kernel.name), "a bad GPU launch",
              absl::StrCat("the launch of ", kernel.name, " has ", fault));
  }
  Enqueue(stream, ElementWork(kernel, operands, params)).IgnoreError();
}

absl::Status SimGpu::TakeLastError() {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  absl::Status status = DeviceStatus();
  status.Update(std::exchange(last_errors_[std::this_thread::get_id()], {}).status());
  return status;
}

absl::StatusOr<std::unique_ptr<GpuLibraries>> SimGpu::OpenLibraries(std::span<const Stream> streams,
                                                                    Threading& threading) {
  return OpenEmulatedLibraries(*this, streams, threading);
}

void SimGpu::AddHandle(std::shared_ptr<void> handle) {
  Release([&] { handles_.emplace(handle.get(), handle); }).IgnoreError();
}

void SimGpu::DestroyHandle(void* handle) {
  if (IsUnloaded())
    FailOnGpu("gpu-misuse: after unloading", "a use of the GPU during exit",
              "a library's handle was destroyed after the driver had begun to unload");
  Release([&] { handles_.erase(handle); }).IgnoreError();
}

std::optional<Finding> SimGpu::FindLeftovers() {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  const size_t handles = IsUnloaded() ? 0 : handles_.size();
  if (memory_.blocks() + streams_.size() + events_.size() + handles == 0) return std::nullopt;
  return Finding{"leak: GPU",
                 absl::StrCat("a leak of GPU resources: ", memory_.blocks(), " blocks, ",
                              streams_.size(), " streams, ", events_.size(), " events and ",
                              handles, " library handles were never released")};
}

}  // namespace temper
