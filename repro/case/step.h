#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"

#include "repro/case/step_fields.h"
#include "repro/case/steps/accessors.h"
#include "repro/case/steps/eager.h"
#include "repro/case/steps/futures.h"
#include "repro/case/steps/handles.h"
#include "repro/case/steps/memory.h"
#include "repro/case/steps/process.h"
#include "repro/case/steps/queues.h"
#include "repro/case/steps/runtimes.h"
#include "repro/case/steps/scenarios.h"
#include "repro/case/steps/sessions.h"
#include "repro/case/steps/stalls.h"
#include "repro/case/steps/standalone.h"
#include "repro/case/steps/stores.h"
#include "repro/case/steps/tasks.h"
#include "repro/case/steps/training.h"

// A step is one action of a case's thread. Each subsystem has a file of the same name in three
// folders: repro/case/steps/ declares its kinds of step, repro/run/steps/ takes and checks them,
// and fuzz/generator/workload/steps/ draws them. This header has what works on a step of any kind.
namespace temper {

using AllSteps =
    decltype(SessionSteps() + RuntimeSteps() + HandleSteps() + FutureSteps() + EagerSteps() +
             TaskSteps() + MemorySteps() + TrainingSteps() + QueueSteps() + StoreSteps() +
             ScenarioSteps() + ProcessSteps() + StandaloneSteps() + StallSteps() + AccessorSteps());

// Kinds are numbered in the order of AllSteps. No file stores these numbers.
inline constexpr size_t kStepKindCount = std::variant_size_v<AllSteps::Variant>;
std::span<const StepKind> AllStepKinds();

// Holds a step of one kind: `Step step = RunGraphStep{.graph = "main"};`
class Step {
 public:
  // Returns a step of the kind with this number, whose members have their initial values.
  static Step OfKind(size_t index);

  template <typename Kind>
    requires requires { Kind::kKind; }
  Step(Kind step)  // NOLINT(google-explicit-constructor): each kind is a step.
      : value_(std::in_place_index<AllSteps::IndexOf<Kind>()>, std::move(step)) {}

  // These are defined in one file, because the variant's are slow to compile.
  Step();
  Step(const Step& other);
  Step(Step&& other) noexcept;
  Step& operator=(const Step& other);
  Step& operator=(Step&& other) noexcept;
  ~Step();

  size_t kind_index() const { return value_.index(); }
  const StepKind& kind() const { return AllStepKinds()[kind_index()]; }

  template <typename Kind>
  bool Is() const {
    return kind_index() == AllSteps::IndexOf<Kind>();
  }
  // Returns null if the step is of another kind.
  template <typename Kind>
  const Kind* If() const {
    return std::get_if<AllSteps::IndexOf<Kind>()>(&value_);
  }
  // Calls `visitor` with the struct of the step's kind.
  template <typename Visitor>
  decltype(auto) Visit(Visitor visitor) const {
    return std::visit(visitor, value_);
  }
  template <typename Visitor>
  decltype(auto) Visit(Visitor visitor) {
    return std::visit(visitor, value_);
  }

  // The fields point into this step. Nothing may be written through those of a const step.
  StepFields fields() const;
  // Returns the member that has this role and type, or null.
  template <typename T>
  T* Find(StepField::Role role) {
    for (const StepField& entry : fields()) {
      if (T* const member = entry.role == role ? entry.If<T>() : nullptr) return member;
    }
    return nullptr;
  }
  // Returns the value that the integer field `key` has unless a file states one.
  int64_t DefaultOf(std::string_view key) const;

  // The fields that many kinds have. Each is empty, absent or 0 for a kind that lacks it.
  std::optional<HandleRef> subject() const;
  const std::string& as() const;
  const std::string& graph() const;
  int64_t seed() const;
  const ByName<CaseTensor>& inputs() const;
  const std::vector<std::string>& omit() const;
  const ByName<std::string>& args() const;
  const ByName<CaseTensor>& expect() const;
  const std::optional<std::string>& error() const;
  const Steps& nested() const;

  // Each of these does nothing to a kind that lacks the field.
  void set_seed(int64_t seed);
  void clear_inputs();
  void clear_error();
  // Removes every mention of the graph input `name`.
  void ForgetInput(const std::string& name);

  // Whether it has a non-empty `expect`, or states a number for its check.
  bool states_outputs() const;
  // Whether it runs a session, at once or through a future.
  bool is_run() const { return kind().work == kRunWork; }

 private:
  template <typename T>
  const T& ValueOrEmpty(StepField::Role role) const;

  AllSteps::Variant value_;
};

// These visit the steps in order, each before those that are nested in it.
void ForEachStep(std::span<const Step> steps, absl::FunctionRef<void(const Step&)> visit);
void EditEachStep(std::span<Step> steps, absl::FunctionRef<void(Step&)> edit);

// Returns the names that the step's own fields use, leaving its nested steps aside.
std::vector<std::string> NamesUsedDirectly(const Step& step);
// Returns, once each, the names that must be defined before these steps, nested ones included.
std::vector<std::string> NamesUsed(std::span<const Step> steps);
inline std::vector<std::string> NamesUsed(const Step& step) { return NamesUsed({&step, 1}); }
// Returns the handles that later steps can use because of this step or its nested steps.
std::vector<HandleRef> NamesDefined(const Step& step);

// A handle that a step defines.
struct DefinedHandle {
  HandleRef handle;
  // False if the step states an error, and so makes nothing. A future is made in any event.
  bool is_usable;
  // False if the handle belongs to no graph, although its step or that step's subject does.
  bool inherits_graph;
};
// Returns nothing for a step without `as`.
std::optional<DefinedHandle> HandleDefinedBy(const Step& step);

// Returns an order in which the threads could take their steps, as the index of each step's thread.
// Each step comes after those that define its names. Steps that would wait forever come last.
//
// For example, with thread 0 = [run s] and thread 1 = [compile as s, drop s], it is {1, 0, 1}.
std::vector<size_t> TurnOrder(std::span<const Steps> threads);

}  // namespace temper
