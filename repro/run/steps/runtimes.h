#pragma once

#include <map>
#include <memory>

#include "repro/run/workload/step_context.h"
#include "runtime/session/eager.h"

// Takes the step of repro/case/steps/runtimes.h.
namespace temper {

struct TaskGroup;
struct TaskVariable;

struct RuntimeHandle final : Handle {
  void Close(bool drain) override;
  void Read(const StepContext& context) const override;

  std::shared_ptr<Runtime> runtime;
  // These are complete from the start, so threads share them without a lock.
  std::map<int, std::shared_ptr<Eager>> eager;  // By opset.
  // For the steps that issue single operators. It keeps only one of them prepared.
  std::shared_ptr<Eager> small_eager;
  ByName<std::shared_ptr<TaskVariable>> variables;
  ByName<std::shared_ptr<TaskGroup>> groups;
};

// Returns null if the runtime cannot be made. `settings` must outlive the workload.
std::shared_ptr<RuntimeHandle> CreateRuntime(const StepContext& context,
                                             const CaseRuntime& settings);

HandleOr Take(const StepContext& context, const CreateStep& step);

}  // namespace temper
