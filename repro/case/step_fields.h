#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"

#include "repro/case/case_runtime.h"
#include "repro/case/case_tensor.h"
#include "runtime/train/optimizer.h"

// What the headers in repro/case/steps/ use to declare a kind of step. A kind is a struct with a
// constant `kKind` and a function `fields`, which lists each of its members once:
//
//   struct ResetStep {
//     static constexpr StepKind kKind = {.name = "reset"};
//     StepFields fields() {
//       return {field::Subject(HandleKind::kQueue, queue),
//               field::Integer("position", position, 0, 1000)};
//     }
//
//     std::string queue;
//     int64_t position = 0;
//   };
//
// The reader, the writer, the name checker and the minimizer work from that list alone. A key that
// a file leaves out keeps the member's initial value. See docs/adding-a-step.md.
namespace temper {

class Step;
using Steps = std::vector<Step>;

inline constexpr size_t kMaxCaseThreads = 16;
// The name of the runtime that a case's `runtime` table describes.
inline constexpr std::string_view kMainRuntime = "main";

// A handle is an object that one step defines under a name, and that later steps use by that name.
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

// Returns "session" for kSession, and so on. This is also the key under which a step names one.
std::string_view HandleKindName(HandleKind kind);
std::span<const HandleKind> AllHandleKinds();

struct HandleRef {
  HandleKind kind = HandleKind::kRuntime;
  std::string name = std::string(kMainRuntime);
};

// The facts about a kind of step that code outside its own files needs.
struct StepKind {
  // The value of the `do` key.
  std::string_view name;
  // If two kinds share a name, one of them sets this to a key that only its steps have.
  std::string_view chosen_by;
  // The kind of work that the step does, or empty if it only steers, ends or inspects other work. A
  // replay misses a check if every step with the same `work` was skipped or refused.
  std::string_view work;

  // False for the few kinds that GraphCaseRunner can take too. See Case::IsWorkload.
  bool needs_workload = true;
  // Whether a case with such a step must run in a process of its own.
  bool needs_process = false;
  // Whether the names that its nested steps define end with those steps.
  bool is_scope = false;
  // Whether it waits for a new thread, which no step in a scope may do.
  bool joins = false;
  // Whether it is a long series of calls, for which a fuzzer can afford only one schedule.
  bool is_scenario = false;

  // Whether it can change another step's error or outputs, as a close does. The minimizer keeps
  // such steps in a case that states an outcome.
  bool affects_outcomes = false;
  // The same, but only under a tight memory budget.
  bool affects_free_memory = false;
  // Whether it fails if earlier steps hold something that it needs, such as memory or a lock. An
  // injected fault may free that, so a sweep ignores the error that the step or its future states.
  bool contends = false;
};

// One key of a step, and the member that holds its value. It points into the step.
struct StepField {
  // What the value means to generic code. The functions in `field` describe each role.
  enum class Role : uint8_t {
    kSetting,
    kSubject,
    kOtherHandle,
    kDefined,
    kGraph,
    kSeed,
    kInputs,
    kOmitted,
    kArguments,
    kExpected,
    kError,
    kNested
  };
  using Member = std::variant<bool*, int64_t*, std::optional<int64_t>*, std::string*,
                              std::optional<std::string>*, std::vector<std::string>*,
                              std::optional<Dims>*, ByName<std::string>*, ByName<CaseTensor>*,
                              CaseRuntime*, OptimizerOptions*, Steps*>;

  // Returns the member, or null if its type is not `T`.
  template <typename T>
  T* If() const {
    T* const* const pointer = std::get_if<T*>(&member);
    return pointer != nullptr ? *pointer : nullptr;
  }

  // Each of these returns the field with one more rule.
  StepField Required() const;                    // A file must have the key.
  StepField Excluding(const char* other) const;  // A file may not have both keys.
  StepField PowerOfTwo() const;                  // For an integer.
  StepField OfGraphInputs() const;               // Expected tensors are inputs, not outputs.
  StepField WithoutGraph() const;                // The new handle belongs to no graph.

  std::string_view key;
  Member member;
  Role role = Role::kSetting;
  HandleKind handle_kind = HandleKind::kRuntime;  // Of the handle that it uses or defines.
  bool required = false;
  bool power_of_two = false;
  bool of_graph_inputs = false;
  bool without_graph = false;
  int64_t min = 0;  // The range of an integer, with both ends included.
  int64_t max = 0;
  const char* excluded_key = nullptr;
  // For a subject that may be of several kinds: those kinds, and the member that holds the choice.
  std::span<const HandleKind> allowed_kinds;
  HandleKind* chosen_kind = nullptr;
};

using StepFields = absl::InlinedVector<StepField, 12>;

// These make the entries of a kind's `fields`. A step has at most one of each that takes no key.
namespace field {

// The subject is the handle that the step acts on. Its key is the name of its kind.
StepField Subject(HandleKind kind, std::string& name);
// A subject of any of `kinds`, which must be a static array.
StepField Subject(std::span<const HandleKind> kinds, HandleRef& handle);
// A subject that is a runtime, and that is the main one unless a file says otherwise.
StepField OnRuntime(std::string& name);
// A further handle that the step uses. It is optional, and the name is empty without it.
StepField OtherHandle(std::string_view key, HandleKind kind, std::string& name);
// `as`: the name of the handle that the step defines, or empty. The handle belongs to the step's
// graph, or else to its subject's.
StepField Defines(HandleKind kind, std::string& as);

// `graph`: the name of one of the case's graphs. It is required.
StepField GraphName(std::string& graph);
// `seed`: varies the data that the step generates.
StepField Seed(int64_t& seed);
// `inputs`: tensors by graph input. An unknown name is allowed, to test the error that it causes.
StepField Inputs(ByName<CaseTensor>& inputs);
// `omit`: graph inputs to leave out.
StepField Omit(std::vector<std::string>& omit);
// `args`: the names of tensor handles, by the graph input that they feed.
StepField Arguments(ByName<std::string>& args);

// `expect`: tensors that the step must produce, by graph output.
StepField Expect(ByName<CaseTensor>& expect);
// A number that the step's check compares with. Like `expect`, it is a stated outcome.
StepField ExpectedNumber(std::string_view key, std::optional<int64_t>& value, int64_t max);
// The same for a list of texts, which states nothing if it is empty.
StepField ExpectedTexts(std::string_view key, std::vector<std::string>& values);
// `error`: the step must fail cleanly, with this text in its message.
StepField Error(std::optional<std::string>& error);
// `steps`: nested steps.
StepField Nested(Steps& steps);

// Plain settings. The minimizer tries to put each back to its initial value, which must be false,
// empty or absent for all but an integer.
StepField Flag(std::string_view key, bool& value);
StepField Integer(std::string_view key, int64_t& value, int64_t min, int64_t max);
StepField Text(std::string_view key, std::string& value);
StepField Texts(std::string_view key, std::vector<std::string>& values);
StepField Integers(std::string_view key, std::optional<Dims>& values);
StepField Timeout(std::optional<int64_t>& microseconds);  // `timeout_us`
StepField OptimizerSettings(OptimizerOptions& options);   // `optimizer`
StepField RuntimeSettings(CaseRuntime& settings);         // `with`

}  // namespace field

// The kinds of one subsystem. step.h adds up the lists of all subsystems.
template <typename... Kinds>
struct StepList {
  using Variant = std::variant<Kinds...>;

  template <typename... More>
  StepList<Kinds..., More...> operator+(StepList<More...>) const;

  template <typename Kind>
  static consteval size_t IndexOf() {
    static_assert((std::is_same_v<Kind, Kinds> || ...), "add the kind to its subsystem's StepList");
    size_t index = 0;
    static_cast<void>(((++index, std::is_same_v<Kind, Kinds>) || ...));
    return index - 1;
  }
};

}  // namespace temper
