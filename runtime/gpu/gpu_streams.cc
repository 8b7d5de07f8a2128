#include "runtime/gpu/gpu_streams.h"

#include <algorithm>

namespace temper {
namespace {

void Advance(StreamClock& clock, size_t stream, int64_t submission) {
  if (clock.size() <= stream) clock.resize(stream + 1);
  clock[stream] = std::max(clock[stream], submission);
}

void Join(StreamClock& clock, const StreamClock& other) {
  for (size_t stream = 0; stream < other.size(); ++stream) Advance(clock, stream, other[stream]);
}

}  // namespace

bool BlockUsage::HasEnded(const StreamClock& progress) const {
  return std::equal(touched.begin(), touched.end(), progress.begin(), std::less_equal());
}

bool BlockUsage::IsOnlyOn(int stream) const {
  for (int other = 0; other < std::ssize(touched); ++other) {
    if (other != stream && touched[other] > 0) return false;
  }
  return true;
}

// Destroying a stream fails after a device error and at exit, when the driver has freed it anyway.
GpuStreams::~GpuStreams() {
  for (const GpuDriver::Stream handle : handles_) driver_.DestroyStream(handle).IgnoreError();
}

absl::Status GpuStreams::Start(int count) {
  const MonitorLock lock(*monitor_);
  while (std::ssize(handles_) < count) {
    ABSL_ASSIGN_OR_RETURN(const GpuDriver::Stream handle, driver_.CreateStream());
    handles_.push_back(handle);
    states_.emplace_back();
  }
  return absl::OkStatus();
}

GpuStreams::Event GpuStreams::EventAfter(size_t stream, int64_t submission) const {
  const StreamState& state = states_[stream];
  return submission <= state.ended ? nullptr : state.events[submission - state.ended - 1];
}

void GpuStreams::NoteEnded(size_t stream, int64_t submission) {
  for (StreamState& state = states_[stream]; state.ended < submission; ++state.ended)
    state.events.pop_front();
}

absl::Status GpuStreams::Submit(int stream, std::span<BlockUsage* const> reads,
                                std::span<BlockUsage* const> writes,
                                absl::FunctionRef<absl::Status()> enqueue) {
  // The event is created first, so that a failure cannot leave queued work without an event.
  ABSL_ASSIGN_OR_RETURN(const GpuDriver::Event created, driver_.CreateEvent());
  Event event(created, [this](void* unused) { driver_.DestroyEvent(unused).IgnoreError(); });

  const MonitorLock lock(*monitor_);
  StreamClock before;
  for (const BlockUsage* usage : reads) Join(before, usage->written);
  for (const BlockUsage* usage : writes) Join(before, usage->touched);
  for (int other = 0; other < std::ssize(before); ++other) {
    if (const Event earlier = EventAfter(other, before[other]); earlier && other != stream)
      ABSL_RETURN_IF_ERROR(driver_.Follow(handles_[stream], earlier.get()));
  }
  // Even a failed `enqueue` may have queued part of its work, so the event is recorded anyway.
  absl::Status status = enqueue();
  ABSL_RETURN_IF_ERROR(driver_.Record(event.get(), handles_[stream]));
  states_[stream].events.push_back(std::move(event));
  const int64_t submission = states_[stream].submitted();
  for (BlockUsage* usage : reads) Advance(usage->touched, stream, submission);
  for (BlockUsage* usage : writes) {
    Advance(usage->touched, stream, submission);
    Advance(usage->written, stream, submission);
  }
  return status;
}

StreamClock GpuStreams::Progress() {
  const MonitorLock lock(*monitor_);
  StreamClock progress;
  for (const StreamState& state : states_) {
    while (!state.events.empty()) {
      const absl::StatusOr<bool> reached = driver_.IsReached(state.events.front().get());
      failure_.Update(Failure(reached.status()));
      if (reached.ok() && !*reached) break;
      NoteEnded(progress.size(), state.ended + 1);
    }
    progress.push_back(state.ended);
  }
  return progress;
}

absl::Status GpuStreams::Await(const StreamClock& point) {
  std::vector<Event> events;
  {
    const MonitorLock lock(*monitor_);
    for (size_t stream = 0; stream < point.size(); ++stream)
      events.push_back(EventAfter(stream, point[stream]));
  }
  absl::Status status;
  for (const Event& event : events) {
    if (event != nullptr) status.Update(driver_.SynchronizeEvent(event.get()));
  }
  const MonitorLock lock(*monitor_);
  failure_.Update(Failure(status));
  for (size_t stream = 0; stream < point.size(); ++stream) NoteEnded(stream, point[stream]);
  return failure_.status();
}

absl::Status GpuStreams::AwaitAll() {
  absl::Status status;
  for (const GpuDriver::Stream handle : handles_) status.Update(driver_.SynchronizeStream(handle));
  return status;
}

}  // namespace temper
