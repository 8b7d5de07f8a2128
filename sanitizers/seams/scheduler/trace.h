#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/threading.h"

namespace temper {

// One use of the thread seam.
struct TraceEvent {
  enum class Action : uint8_t {
    kLock,
    kUnlock,
    kWait,
    kWake,
    kWakeSpuriously,
    kTimeOut,
    kNotify,
    kLoad,
    kAdd,
    kSpawn,
    kStart,
    kEnd,
    kJoin
  };

  // "   12  worker 2    lock monitor 3     runtime/base/thread_pool.cc:88"
  std::string ToString() const;

  int64_t point;
  int thread;
  std::string_view role;
  Action action;
  int64_t object;  // A thread's number, or the ordinal of a monitor or atomic.
  Site site;
};

// "runtime/base/thread_pool.cc:88"
std::string ToString(Site site);

// Says that the scheduler has chosen another thread to run, or has followed a switch.
struct Handover {
  int64_t point;
  int64_t thread;
  bool forced;  // Whether the choice differs from what the strategy kStay would choose.
};

// Receives the events of a run as they happen.
class TraceListener {
 public:
  virtual ~TraceListener() = default;
  virtual void OnEvent(const TraceEvent& event) = 0;
  virtual void OnHandover(const Handover& /*handover*/) {}
};

// A summary of a run's events.
class Trace {
 public:
  void Add(const TraceEvent& event);

  // A hash of the thread, action and object of every event. Equal hashes show that a run repeated.
  uint64_t hash() const { return hash_; }
  // Coverage feedback for the fuzzer. Whenever a monitor or atomic is used by another thread than
  // last time, this gains a number that identifies the source positions of the two uses.
  const std::vector<uint32_t>& orderings() const { return orderings_; }

 private:
  struct LastUse {
    int thread = -1;
    uint32_t place = 0;
  };

  uint64_t hash_ = 0;
  std::vector<LastUse> last_uses_;  // By ordinal.
  std::vector<uint32_t> orderings_;
};

// Returns the hash as 16 hexadecimal digits.
std::string HashText(uint64_t hash);

}  // namespace temper
