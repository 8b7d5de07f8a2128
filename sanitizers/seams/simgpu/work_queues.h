#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "runtime/gpu/gpu_streams.h"
#include "sanitizers/seams/simgpu/work.h"

namespace temper {

// The simulated GPU's streams, and the order among their work. Not thread-safe.
//
// The order is kept in vector clocks. Entry i of a clock is the number of work items of stream i
// that are sure to have ended before that point. With two streams:
//
//   an upload to x is queued on stream 0     stream 0 is at [1, 0]; the upload is its item 1
//   event e is recorded on stream 0          e is [1, 0]
//   stream 1 is made to wait for e           stream 1 goes from [0, 0] to [1, 0]
//   a kernel that reads x is queued on 1     stream 1 is at [1, 1]
//
// Entry 0 of the kernel's clock is 1, so the upload ends first. Without the wait, the clock would
// be [0, 1], and AddressSpace would report a race, whichever item happened to run first. A wait of
// the host orders work too: it raises seen(), which all work that is queued later inherits.
class WorkQueues {
 public:
  int AddStream();

  // The work that must end before the stream's next item starts.
  const StreamClock& clock(int stream) const { return queues_[stream].clock; }
  // The work that the host knows to have ended.
  const StreamClock& seen() const { return seen_; }
  bool empty() const;

  // Makes the stream's later work wait for `point`.
  void Follow(int stream, const StreamClock& point);
  const GpuWork& Push(int stream, GpuWork work);
  // Returns whether all work up to `point` has ended, and if so adds that work to seen().
  bool See(const StreamClock& point);

  // Returns the streams whose first item may run now. With a `goal`, returns only the streams whose
  // first item the goal includes.
  std::vector<int> Ready(const StreamClock* goal = nullptr) const;
  GpuWork Pop(int stream);
  // Discards the queued work, as a failed device does. It all counts as ended and seen.
  void Drop();

 private:
  struct Queue {
    StreamClock clock;
    std::deque<std::pair<GpuWork, StreamClock>> waiting;  // Each item, and what it waits for.
  };

  bool IsReached(const StreamClock& point) const;

  std::vector<Queue> queues_;
  StreamClock ended_;
  StreamClock seen_;
};

}  // namespace temper
