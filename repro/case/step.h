#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

#include "kernels/testing/fill.h"
#include "runtime/base/limits.h"
#include "runtime/engine/engine.h"
#include "runtime/op/kernel.h"
#include "runtime/train/optimizer.h"
#include "sanitizers/seams/device_choice.h"

// What the threads of a case do.
namespace temper {

inline constexpr size_t kMaxCaseThreads = 16;
// The runtime that a case's `runtime` table describes.
inline constexpr std::string_view kMainRuntime = "main";

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

// Where a tensor's elements come from: `literal`, `file` or `from` if set, else `fill`.
struct CaseTensor {
  std::string from_result() const { return from.substr(0, from.find('.')); }
  std::string from_output() const { return from.substr(from.find('.') + 1); }

  // The literal, or what the file holds.
  absl::StatusOr<Tensor> Stored() const;
  bool is_filled() const { return !literal.present() && file.empty() && from.empty(); }

  TensorType type;
  Fill fill;
  Tensor literal;
  std::string file;       // A .pb or .npy file. LoadCase makes its path absolute.
  std::string from;       // "<result>.<output>" of an earlier run.
  bool constant = false;  // The graph input becomes a weight.
};

struct CaseRuntime {
  bool operator==(const CaseRuntime&) const = default;

  enum class Guard : uint8_t { kEnd, kStart, kOff };
  static constexpr std::array<std::string_view, 3> kGuardNames = {"end", "start", "off"};
  static constexpr std::array<std::string_view, 2> kKernelNames = {"tuned", "reference"};
  static constexpr int64_t kAmpleMemory = int64_t{256} << 20;

  int64_t limit_bytes() const {
    return memory_fraction == 0
               ? memory_limit
               : static_cast<int64_t>(memory_fraction * static_cast<double>(device_free));
  }
  // Whether a shortage of memory is to be expected.
  bool is_tight() const {
    return limit_bytes() < kAmpleMemory || (device_total != 0 && device_free < kAmpleMemory);
  }
  size_t workspace_limit() const { return std::max<int64_t>(limit_bytes() / 4, 1); }

  int64_t threads = 1;
  Device device = Device::kCpu;
  Placement engine = Placement::kInline;
  int64_t workers = 0;
  int64_t streams = 1;
  KernelTier kernels = KernelTier::kTuned;
  Guard guard = Guard::kEnd;
  int64_t memory_limit = kAmpleMemory;
  // If set, the host and a simulated GPU each have so much memory, and so much of it free.
  int64_t device_total = 0;
  int64_t device_free = 0;
  double memory_fraction = 0;  // If set, of `device_free`, in place of `memory_limit`.
};

// What a name stands for. A step refers to it under the key that names its kind.
enum class HandleKind : uint8_t {
  kRuntime,
  kSession,
  kResult,
  kFuture,
  kTensor,
  kBuffer,
  kTrainer,
  kQueue,
  kStore
};
inline constexpr std::array<std::string_view, 9> kHandleKindNames = {
    "runtime", "session", "result", "future", "tensor", "buffer", "trainer", "queue", "store"};

struct Subject {
  HandleKind kind = HandleKind::kRuntime;
  std::string name = std::string(kMainRuntime);
};

// What only the steps of training have.
struct StepTraining {
  OptimizerOptions optimizer;
  std::string from;  // The queue to train on, or the trainer at whose position a queue starts.
  std::string file;  // Of a checkpoint, on the case's simulated disk.
  int64_t examples = 8;
  int64_t epochs = 0;
  int64_t capacity = 2;
  bool shuffle = false;
  int64_t position = 0;
  int64_t workers = 1;  // Of a store, or a queue's readers.
  int64_t worker = 0;
  int64_t round = 0;
  std::optional<Dims> rows;
};

struct TrainingCount {
  std::string_view key;
  int64_t StepTraining::* member;
  int64_t max;
};
inline constexpr auto kTrainingCounts =
    std::to_array<TrainingCount>({{"examples", &StepTraining::examples, 10'000},
                                  {"epochs", &StepTraining::epochs, 10'000},
                                  {"capacity", &StepTraining::capacity, kMaxPrefetchedBatches},
                                  {"position", &StepTraining::position, kMaxTrainingCount},
                                  {"workers", &StepTraining::workers, kMaxCaseThreads},
                                  {"worker", &StepTraining::worker, kMaxCaseThreads},
                                  {"round", &StepTraining::round, kMaxTrainingCount}});

// docs/cases.md says which members each action uses.
struct Step {
  enum class Action : uint8_t {
    kCompile,
    kRun,
    kOverwrite,
    kClose,
    kCreate,
    kSubmit,
    kWait,
    kCancel,
    kDrop,
    kEager,
    kRead,
    kTask,
    kAlloc,
    kTrim,
    kTrainer,
    kQueue,
    kStore,
    kTrain,
    kSave,
    kPull,
    kReset,
    kPush,
    kThread,
    kFork,
    kExit
  };
  static constexpr std::array<std::string_view, 25> kActionNames = {
      "compile", "run",  "overwrite", "close", "create", "submit",  "wait",  "cancel", "drop",
      "eager",   "read", "task",      "alloc", "trim",   "trainer", "queue", "store",  "train",
      "save",    "pull", "reset",     "push",  "thread", "fork",    "exit"};

  bool has_subject() const { return action != Action::kCreate && action < Action::kThread; }
  // Whether it acts on the main runtime unless it names another.
  bool implies_runtime() const {
    return !graph.empty() || (action >= Action::kTask && action <= Action::kTrim);
  }
  bool is_training() const { return action >= Action::kTrainer && action <= Action::kPush; }
  // Whether the names that its nested steps define end with them.
  bool is_scope() const { return action == Action::kTask || action == Action::kFork; }
  // What `as` names.
  HandleKind defined_kind() const;

  Action action = Action::kRun;
  std::string graph;  // A run that names one compiles it for itself.
  Subject on;
  std::string as;
  int64_t seed = 0;  // Added to the seed of each filled input.
  ByName<CaseTensor> inputs;
  std::vector<std::string> omit;
  ByName<CaseTensor> expect;
  std::optional<std::string> error;  // The step must fail cleanly, with this in its message.

  CaseRuntime with;          // To create.
  ByName<std::string> args;  // Eager tensors, by the graph input that they feed.
  std::string into;          // The eager tensor to update in place.
  std::optional<int64_t> timeout_us;
  bool drain = false;
  std::vector<std::string> reads;  // A task's variables.
  std::vector<std::string> writes;
  bool fail = false;
  int64_t stream = 0;
  // To allocate `count` blocks in turn, each `growth` larger than the one before, and keep the
  // last.
  int64_t bytes = 0;
  int64_t alignment = 1;
  int64_t count = 1;
  int64_t growth = 0;
  std::optional<int64_t> max_reserved;

  StepTraining training;
  std::vector<Step> steps;  // Of a task, thread or fork.
};

using Steps = std::vector<Step>;

// Visits the steps, and those nested in them, in order.
void ForEachStep(std::span<const Step> steps, absl::FunctionRef<void(const Step&)> visit);
void EditEachStep(std::span<Step> steps, absl::FunctionRef<void(Step&)> edit);

// The names that a step, with those nested in it, needs from outside and leaves for later steps.
std::vector<std::string> NamesUsed(const Step& step);
std::vector<Subject> NamesDefined(const Step& step);

// An order in which the threads could take their steps, each after the names that it uses are
// defined: the thread of each step in turn. Steps that would wait for ever come last.
std::vector<size_t> TurnOrder(std::span<const Steps> threads);

}  // namespace temper
