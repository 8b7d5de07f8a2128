#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"

#include "runtime/base/failure.h"
#include "runtime/gpu/gpu_counts.h"
#include "runtime/gpu/gpu_driver.h"

namespace temper {

// A vector clock: for each stream, a number of submissions. It stands for all work up to there.
using StreamClock = absl::InlinedVector<int64_t, 6>;

// Advances `clock` so that it stands for the work of `other` too.
void Join(StreamClock& clock, const StreamClock& other);

// The last submissions on each stream that use one block of memory.
struct BlockUsage {
  // Returns whether all those submissions are within `progress`.
  bool HasEnded(const StreamClock& progress) const;
  bool IsOnlyOn(int stream) const;

  StreamClock written;
  StreamClock touched;  // Read or written.
};

// A GPU's streams. Work on one block takes effect in the order of submission, whichever streams it
// is on. An event costs about as much as a launch, so one is recorded only when something has to
// know about a stream's work. It then stands for all that the stream has been given. Thread-safe.
class GpuStreams {
 public:
  GpuStreams(GpuDriver& driver, Threading& threading)
      : driver_(driver), monitor_(threading.NewMonitor()) {}
  ~GpuStreams();
  // The streams from `first_for_copies` on record an event after each submission, since waiting for
  // one copy must not mean waiting for the next.
  absl::Status Start(int count, int first_for_copies);

  std::span<const GpuDriver::Stream> handles() const { return handles_; }

  // Makes `stream` wait for the conflicting work on other streams, and then calls `enqueue` under
  // this object's lock. That lock also guards the usages while their blocks are in use.
  absl::Status Submit(int stream, std::span<BlockUsage* const> reads,
                      std::span<BlockUsage* const> writes,
                      absl::FunctionRef<absl::Status(const GpuQueue&)> enqueue);

  // Returns the work that is known to have ended. After an error, all work counts as ended.
  StreamClock Progress();
  // These wait for the work up to `point`, or for all work. They return the error of any work that
  // has failed. `point` may be part of a usage that is in use.
  absl::Status Await(const StreamClock& point);
  absl::Status AwaitAll();

  // Returns the counts since the last call.
  GpuCounts TakeCounts();

 private:
  using Event = std::shared_ptr<void>;
  struct Mark {
    int64_t submission;  // The last one before the event.
    Event event;
  };
  struct StreamState {
    int64_t submitted = 0;
    int64_t ended = 0;       // How many submissions are known to have ended.
    std::deque<Mark> marks;  // After later submissions, in their order.
  };

  // Returns an event that follows a submission, or null if that is known to have ended. If no event
  // can be recorded, it waits for the stream.
  Event EventAfter(size_t stream, int64_t submission) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  void NoteEnded(size_t stream, int64_t submission) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  GpuDriver& driver_;
  std::vector<GpuDriver::Stream> handles_;
  int first_for_copies_ = 0;
  const std::unique_ptr<Monitor> monitor_;
  std::vector<StreamState> states_ ABSL_GUARDED_BY(*monitor_);
  Failure failure_ ABSL_GUARDED_BY(*monitor_);
  GpuCounts counts_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
