#include "sanitizers/seams/simgpu/work_queues.h"

#include <algorithm>
#include <utility>

namespace temper {
namespace {

// GpuStreams has a function like this. The simulator checks GpuStreams, so the two share no code.
void RaiseTo(StreamClock& clock, const StreamClock& floor) {
  for (size_t i = 0; i < floor.size(); ++i) clock[i] = std::max(clock[i], floor[i]);
}

}  // namespace

int WorkQueues::AddStream() {
  queues_.emplace_back();
  for (Queue& queue : queues_) queue.clock.resize(queues_.size());
  ended_.push_back(0);
  seen_.push_back(0);
  return static_cast<int>(queues_.size()) - 1;
}

bool WorkQueues::empty() const {
  return std::ranges::all_of(queues_, [](const Queue& queue) { return queue.waiting.empty(); });
}

void WorkQueues::Follow(int stream, const StreamClock& point) {
  RaiseTo(queues_[stream].clock, point);
}

const GpuWork& WorkQueues::Push(int stream, GpuWork work) {
  Follow(stream, seen_);
  Queue& queue = queues_[stream];
  queue.waiting.emplace_back(std::move(work), queue.clock);
  ++queue.clock[stream];
  return queue.waiting.back().first;
}

bool WorkQueues::IsReached(const StreamClock& point) const {
  return std::equal(point.begin(), point.end(), ended_.begin(), std::less_equal());
}

bool WorkQueues::See(const StreamClock& point) {
  if (!IsReached(point)) return false;
  RaiseTo(seen_, point);
  return true;
}

std::vector<int> WorkQueues::Ready(const StreamClock* goal) const {
  std::vector<int> ready;
  for (int stream = 0; stream < std::ssize(queues_); ++stream) {
    const auto& waiting = queues_[stream].waiting;
    const bool wanted =
        goal == nullptr || (stream < std::ssize(*goal) && ended_[stream] < (*goal)[stream]);
    if (wanted && !waiting.empty() && IsReached(waiting.front().second)) ready.push_back(stream);
  }
  return ready;
}

GpuWork WorkQueues::Pop(int stream) {
  GpuWork work = std::move(queues_[stream].waiting.front().first);
  queues_[stream].waiting.pop_front();
  ++ended_[stream];
  return work;
}

void WorkQueues::Drop() {
  for (Queue& queue : queues_) {
    queue.waiting.clear();
    RaiseTo(ended_, queue.clock);
  }
  seen_ = ended_;
}

}  // namespace temper
