#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "runtime/gpu/gpu_streams.h"
#include "sanitizers/seams/simgpu/work.h"

namespace temper {

// The simulated GPU's streams: what waits in each, and what it follows. Not thread-safe.
class WorkQueues {
 public:
  int AddStream();

  // What the stream's next work follows.
  const StreamClock& clock(int stream) const { return queues_[stream].clock; }
  // What the host has seen end. All later work follows that, on any stream.
  const StreamClock& seen() const { return seen_; }
  bool empty() const;

  void Follow(int stream, const StreamClock& point);
  const GpuWork& Push(int stream, GpuWork work);
  // If the point has been reached, the host has now seen that.
  bool See(const StreamClock& point);

  // The streams whose first work may run. With a `goal`, only that which leads to it.
  std::vector<int> Ready(const StreamClock* goal = nullptr) const;
  GpuWork Pop(int stream);
  // All work counts as ended, and as seen to have.
  void Drop();

 private:
  struct Queue {
    StreamClock clock;
    std::deque<std::pair<GpuWork, StreamClock>> waiting;  // Each with what it follows.
  };

  bool IsReached(const StreamClock& point) const;

  std::vector<Queue> queues_;
  StreamClock ended_;
  StreamClock seen_;
};

}  // namespace temper
