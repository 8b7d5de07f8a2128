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

// A point in the work of every stream: how many submissions of each come before it.
using StreamClock = absl::InlinedVector<int64_t, 6>;

// The queued work that touches one block.
struct BlockUsage {
  // Whether all of it is within `progress`.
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

  // Calls `enqueue`, alone, once the stream has been told to follow the work that it conflicts
  // with. The usages are guarded by this object's lock for as long as their blocks are shared.
  absl::Status Submit(int stream, std::span<BlockUsage* const> reads,
                      std::span<BlockUsage* const> writes,
                      absl::FunctionRef<absl::Status()> enqueue);

  // What is known to have ended. After an error, nothing is running any more.
  StreamClock Progress();
  // These two give the error of any work that has failed.
  absl::Status Await(const StreamClock& point);
  absl::Status AwaitAll();

 private:
  using Event = std::shared_ptr<void>;
  struct Lane {
    int64_t submitted() const { return ended + std::ssize(events); }

    int64_t ended = 0;
    std::deque<Event> events;  // One after each later submission.
  };

  // Null if that submission is known to have ended.
  Event EventAfter(size_t stream, int64_t submission) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  void NoteEnded(size_t stream, int64_t submission) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);

  GpuDriver& driver_;
  std::vector<GpuDriver::Stream> handles_;
  const std::unique_ptr<Monitor> monitor_;
  std::vector<Lane> lanes_ ABSL_GUARDED_BY(*monitor_);
  Failure failure_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
