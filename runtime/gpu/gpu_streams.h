#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"

#include "runtime/base/failure.h"
#include "runtime/gpu/gpu_driver.h"

namespace temper {

// A vector clock: for each stream, a number of submissions. It stands for all work up to there.
using StreamClock = absl::InlinedVector<int64_t, 6>;

// The last submissions on each stream that use one block of memory.
struct BlockUsage {
  // Returns whether all those submissions are within `progress`.
  bool HasEnded(const StreamClock& progress) const;
  bool IsOnlyOn(int stream) const;

  StreamClock written;
  StreamClock touched;  // Read or written.
};

// A GPU's streams. Work on one block takes effect in the order of submission, whichever streams it
// is on. Thread-safe.
class GpuStreams {
 public:
  GpuStreams(GpuDriver& driver, Threading& threading)
      : driver_(driver), monitor_(threading.NewMonitor()) {}
  ~GpuStreams();
  absl::Status Start(int count);

  std::span<const GpuDriver::Stream> handles() const { return handles_; }

  // Makes `stream` wait for the conflicting work on other streams, and then calls `enqueue` under
  // this object's lock. That lock also guards the usages while their blocks are in use.
  absl::Status Submit(int stream, std::span<BlockUsage* const> reads,
                      std::span<BlockUsage* const> writes,
                      absl::FunctionRef<absl::Status()> enqueue);

  // Returns the work that is known to have ended. After an error, all work counts as ended.
  StreamClock Progress();
  // These wait for the work up to `point`, or for all work. They return the error of any work that
  // has failed.
  absl::Status Await(const StreamClock& point);
  absl::Status AwaitAll();

 private:
  using Event = std::shared_ptr<void>;
  struct StreamState {
    int64_t submitted() const { return ended + std::ssize(events); }

    int64_t ended = 0;         // How many submissions are known to have ended.
    std::deque<Event> events;  // One for each later submission.
  };

  // Returns the event that follows a submission, or null if that is known to have ended.
  Event EventAfter(size_t stream, int64_t submission) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  void NoteEnded(size_t stream, int64_t submission) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  GpuDriver& driver_;
  std::vector<GpuDriver::Stream> handles_;
  const std::unique_ptr<Monitor> monitor_;
  std::vector<StreamState> states_ ABSL_GUARDED_BY(*monitor_);
  Failure failure_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
