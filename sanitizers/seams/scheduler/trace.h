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

// The scheduler lets another thread run.
struct Handover {
  int64_t point;
  int64_t thread;
  bool forced;  // It is a switch of the schedule, rather than what the strategy `stay` would do.
};

// Follows a run as it happens.
class TraceListener {
 public:
  virtual ~TraceListener() = default;
  virtual void OnEvent(const TraceEvent& event) = 0;
  virtual void OnHandover(const Handover& /*handover*/) {}
};

// What is kept of a run's events.
class Trace {
 public:
  void Add(const TraceEvent& event);

  // Covers the thread, action and object of every event.
  uint64_t hash() const { return hash_; }
  // For a fuzzer's feedback: a number for each pair of source lines at which one thread followed
  // another on the same monitor or atomic.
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

// As 16 hexadecimal digits.
std::string HashText(uint64_t hash);

}  // namespace temper
