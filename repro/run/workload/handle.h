#pragma once

#include <atomic>
#include <memory>

#include "repro/case/case.h"
#include "runtime/base/check.h"

// What the names in a workload stand for. Each header in repro/run/steps/ derives the handles of
// its subsystem from Handle.
namespace temper {

class MemoryAudit;
class StepContext;
struct RuntimeRecord;

// A boolean that can only be set. Any thread may use it, and TSan sees no ordering through it.
class Flag {
 public:
  // Returns whether the flag was set already.
  bool Set() { return set_.exchange(true, std::memory_order_relaxed); }
  explicit operator bool() const { return set_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> set_ = false;
};

// What steps have done to an object, from which the oracles tell which errors it may give. A
// history keeps nothing of the runtime under test alive.
struct History {
  // Returns an empty history for an object that belongs to the object of `owner`.
  static std::shared_ptr<History> OwnedBy(const std::shared_ptr<History>& owner) {
    return std::make_shared<History>(owner->settings, owner);
  }

  // Whether `flag` is set for this object, or for any object that it belongs to.
  bool Has(Flag History::* flag) const {
    return this->*flag || (owner != nullptr && owner->Has(flag));
  }
  // Whether new work must be refused.
  bool IsEnded() const { return Has(&History::closed); }
  // Whether the object belongs to a runtime that was inherited through fork.
  bool IsInherited() const;
  bool MustRefuseWork() const { return IsEnded() || IsInherited(); }
  // Returns the history of the runtime that the object belongs to.
  History& runtime() { return owner != nullptr ? owner->runtime() : *this; }

  const CaseRuntime& settings;
  const std::shared_ptr<History> owner;  // Null for a runtime.
  Flag closing;                          // A close has begun.
  Flag cancelling;                       // A cancel has begun, or a close that does not drain.
  Flag cancelled;                        // Such a call has surely taken effect.
  Flag closed;                           // A close has returned.

  // The rest is used only for a runtime.
  Flag quiet;  // A close that waits for all work has returned.
  MemoryAudit* audit = nullptr;
  RuntimeRecord* record = nullptr;
};

// An object of the runtime under test, together with what the oracles know about it.
struct Handle {
  virtual ~Handle() = default;

  // The kinds in CloseStep::kSubjects override Close, and those in ReadStep::kSubjects Read.
  virtual void Close(bool /*drain*/) { TEMPER_CHECK(false); }
  virtual void Read(const StepContext& /*context*/) const { TEMPER_CHECK(false); }

  std::shared_ptr<History> history;
};

// A name that was dropped, or whose step failed or was skipped, maps to null.
using Handles = ByName<std::shared_ptr<Handle>>;

// What taking a step returns: the handle that its `as` is to name, or null if it made none. An
// error means that the case itself is at fault. Findings go through StepContext::Report instead.
using HandleOr = absl::StatusOr<std::shared_ptr<Handle>>;

}  // namespace temper
