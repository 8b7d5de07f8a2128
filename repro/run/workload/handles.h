#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "repro/case/case.h"
#include "repro/run/workload/journal.h"
#include "repro/run/workload/memory_audit.h"
#include "repro/run/workload/training_log.h"
#include "runtime/session/eager.h"
#include "runtime/session/session.h"

// What the names in a workload stand for: objects of the runtime, with what the oracles know of
// them.
namespace temper {

// Set once. It orders nothing in TSan's eyes.
class Flag {
 public:
  // Returns whether it was set already.
  bool Set() { return set_.exchange(true, std::memory_order_relaxed); }
  explicit operator bool() const { return set_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> set_ = false;
};

// What steps have done to a runtime, session or future. It owns nothing of the runtime's.
struct History {
  // Whether it is set here, or on an owner.
  bool Has(Flag History::* flag) const {
    return this->*flag || (owner != nullptr && owner->Has(flag));
  }
  bool IsEnded() const { return Has(&History::closed); }
  History& runtime() { return owner != nullptr ? owner->runtime() : *this; }

  const CaseRuntime& settings;
  const std::shared_ptr<History> owner;
  Flag closing;
  Flag cancelling;  // A cancel has begun, or a close that does not drain.
  Flag closed;
  Flag quiet;                    // Of a runtime: a close that waits has returned.
  Flag cancelled_task;           // Of a runtime. Other tasks may inherit that.
  MemoryAudit* audit = nullptr;  // Of a runtime.
};

// What tasks read and write.
struct Variable {
  std::shared_ptr<Resource> resource;
  uint64_t value = 0;  // Guarded by nothing but `resource`.
  uint64_t serial_value = 0;
  bool serial_failed = false;
};

struct TaskRecord {
  int executions = 0;
  std::vector<uint64_t> seen;
  bool fails_serially = false;
};

// An eager tensor as serial execution has it.
struct SerialCell {
  Tensor value;
  bool failed = false;
  bool seen_to_fail = false;
};

// A run that has been asked for.
struct RunRequest {
  const Step& step;
  const CaseGraph& source;
  TensorMap inputs;
  TensorMap expected;
  bool must_be_refused;
};

struct Handle {
  virtual ~Handle() = default;

  std::shared_ptr<History> history;
};

struct RuntimeHandle final : Handle {
  std::shared_ptr<Runtime> runtime;
  std::map<int, std::shared_ptr<Eager>> eager;  // By opset.
  ByName<std::shared_ptr<Variable>> variables;
};

struct SessionHandle final : Handle {
  std::shared_ptr<Session> session;
  const CaseGraph* source = nullptr;
};

struct ResultHandle final : Handle {
  TensorMap tensors;
  TensorMap snapshot;
};

struct FutureHandle final : Handle {
  explicit FutureHandle(Future<std::vector<Tensor>> outcome) : future(std::move(outcome)) {}

  Future<std::vector<Tensor>> future;  // Only a run's has a value.
  // One of these three is set.
  std::shared_ptr<const RunRequest> run;
  std::shared_ptr<TaskRecord> task;
  std::optional<std::string> saved_file;
  std::optional<std::string> first_outcome;  // Guarded by the journal's lock.
};

struct TensorHandle final : Handle {
  EagerTensor tensor;
  std::shared_ptr<SerialCell> cell;
  // Of its graph. A read checks them too.
  std::vector<std::shared_ptr<TensorHandle>> other_outputs;
};

struct BufferHandle final : Handle {
  ~BufferHandle() override;
  std::optional<Finding> CheckContents() const;

  Journal* journal = nullptr;
  Buffer buffer;
  std::byte pattern = {};
  // Set if nothing but steps can touch the block once it is released.
  std::optional<ForkCheck> is_watched;
};

struct TrainerHandle final : Handle {
  std::shared_ptr<Trainer> trainer;
  TrainerRecord* record = nullptr;
};

// What is known of a data queue. The journal's lock guards it.
struct QueueModel {
  const Batcher batcher;
  std::optional<int64_t> position;  // Unknown once calls have overlapped, until one is alone again.
  int64_t calls_begun = 0;
  int calls_in_progress = 0;
  std::set<std::string> training_errors;  // Those that were in order. Each may have closed it.
};

struct QueueHandle final : Handle {
  std::shared_ptr<DataQueue> queue;
  std::shared_ptr<QueueModel> model;
};

struct StoreHandle final : Handle {
  std::shared_ptr<ParameterStore> store;
  StoreRecord* record = nullptr;
};

// Null for a name that was dropped, or whose step failed or was skipped.
using Handles = ByName<std::shared_ptr<Handle>>;

}  // namespace temper
