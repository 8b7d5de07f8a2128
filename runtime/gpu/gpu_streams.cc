#include "runtime/gpu/gpu_streams.h"

#include <algorithm>
#include <utility>

namespace temper {
namespace {

void Advance(StreamClock& clock, size_t stream, int64_t submission) {
  if (clock.size() <= stream) clock.resize(stream + 1);
  clock[stream] = std::max(clock[stream], submission);
}

}  // namespace

void Join(StreamClock& clock, const StreamClock& other) {
  for (size_t stream = 0; stream < other.size(); ++stream) Advance(clock, stream, other[stream]);
}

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

absl::Status GpuStreams::Start(int count, int first_for_copies) {
  first_for_copies_ = first_for_copies;
  const MonitorLock lock(*monitor_);
  while (std::ssize(handles_) < count) {
    ABSL_ASSIGN_OR_RETURN(const GpuDriver::Stream handle, driver_.CreateStream());
    handles_.push_back(handle);
    states_.emplace_back();
  }
  return absl::OkStatus();
}

GpuStreams::Event GpuStreams::EventAfter(size_t stream, int64_t submission) {
  StreamState& state = states_[stream];
  if (submission <= state.ended) return nullptr;
  const auto mark = std::ranges::lower_bound(state.marks, submission, {}, &Mark::submission);
  if (mark != state.marks.end()) return mark->event;
  if (const absl::StatusOr<GpuDriver::Event> created = driver_.CreateEvent(); created.ok()) {
    Event event(*created, [this](void* unused) { driver_.DestroyEvent(unused).IgnoreError(); });
    if (driver_.Record(event.get(), handles_[stream]).ok())
      return state.marks.emplace_back(state.submitted, std::move(event)).event;
  }
  failure_.Update(Failure(driver_.SynchronizeStream(handles_[stream])));
  NoteEnded(stream, state.submitted);
  return nullptr;
}

void GpuStreams::NoteEnded(size_t stream, int64_t submission) {
  StreamState& state = states_[stream];
  state.ended = std::max(state.ended, submission);
  while (!state.marks.empty() && state.marks.front().submission <= state.ended)
    state.marks.pop_front();
}

absl::Status GpuStreams::Submit(int stream, std::span<BlockUsage* const> reads,
                                std::span<BlockUsage* const> writes,
                                absl::FunctionRef<absl::Status(const GpuQueue&)> enqueue) {
  const MonitorLock lock(*monitor_);
  StreamClock before;
  for (const BlockUsage* usage : reads) Join(before, usage->written);
  for (const BlockUsage* usage : writes) Join(before, usage->touched);
  for (int other = 0; other < std::ssize(before); ++other) {
    if (other == stream) continue;
    if (const Event earlier = EventAfter(other, before[other]))
      ABSL_RETURN_IF_ERROR(driver_.Follow(handles_[stream], earlier.get()));
  }
  // Even a failed `enqueue` may have queued part of its work, so it counts anyway.
  absl::Status status = enqueue({driver_, handles_[stream], stream, counts_});
  const int64_t submission = ++states_[stream].submitted;
  if (stream >= first_for_copies_) EventAfter(stream, submission);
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
    EventAfter(progress.size(), state.submitted);
    while (!state.marks.empty()) {
      const absl::StatusOr<bool> reached = driver_.IsReached(state.marks.front().event.get());
      failure_.Update(Failure(reached.status()));
      if (reached.ok() && !*reached) break;
      NoteEnded(progress.size(), state.marks.front().submission);
    }
    progress.push_back(state.ended);
  }
  return progress;
}

absl::Status GpuStreams::Await(const StreamClock& point) {
  StreamClock awaited;
  std::vector<Event> events;
  {
    const MonitorLock lock(*monitor_);
    awaited = point;
    for (size_t stream = 0; stream < awaited.size(); ++stream) {
      if (Event event = EventAfter(stream, awaited[stream])) events.push_back(std::move(event));
    }
    if (!events.empty()) ++counts_.waits;
  }
  absl::Status status;
  for (const Event& event : events) status.Update(driver_.SynchronizeEvent(event.get()));
  const MonitorLock lock(*monitor_);
  failure_.Update(Failure(status));
  for (size_t stream = 0; stream < awaited.size(); ++stream) NoteEnded(stream, awaited[stream]);
  return failure_.status();
}

absl::Status GpuStreams::AwaitAll() {
  StreamClock all;
  {
    const MonitorLock lock(*monitor_);
    for (const StreamState& state : states_) all.push_back(state.submitted);
  }
  return Await(all);
}

GpuCounts GpuStreams::TakeCounts() {
  const MonitorLock lock(*monitor_);
  return std::exchange(counts_, {});
}

}  // namespace temper
