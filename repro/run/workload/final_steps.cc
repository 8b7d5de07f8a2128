#include "repro/run/workload/final_steps.h"

#include <set>
#include <string>

#include "repro/run/steps/eager.h"
#include "repro/run/steps/futures.h"
#include "repro/run/steps/runtimes.h"
#include "repro/run/steps/sessions.h"

namespace temper {
namespace {

void RepeatEager(StepThread& thread, const Step& step, RuntimeHandle& runtime) {
  const StepContext context(thread, step, &runtime);
  if (const auto tensor = Take(context, *step.If<EagerStep>()).value_or(nullptr))
    tensor->Read(context);
}

// Uses the step's own session if that has survived, and else takes `compile` again on `runtime`.
void RepeatRun(StepThread& thread, const Step& step, const Step& compile,
               const RuntimeHandle* runtime) {
  HandleOr session = step.graph().empty() ? thread.Find(step.subject()->name) : nullptr;
  if (*session == nullptr && runtime != nullptr)
    session = CompileGraph({thread, compile}, *runtime);
  if (!session.ok() || *session == nullptr) return;
  const auto outcome =
      RunOrSubmit({thread, step}, static_cast<SessionHandle&>(**session)).value_or(nullptr);
  if (const auto future = std::dynamic_pointer_cast<FutureHandle>(outcome))
    AwaitFuture(StepContext(thread), *future);
}

}  // namespace

void CheckRemainingHandles(Workload& workload) {
  StepThread thread(workload, "at the end");
  const StepContext context(thread);
  for (const auto& future : workload.table().Named<FutureHandle>()) AwaitFuture(context, *future);
  for (const auto& tensor : workload.table().Named<TensorHandle>()) tensor->Read(context);
}

void RepeatWorkAfterFaults(Workload& workload) {
  const Case& c = workload.test_case();
  StepThread thread(workload, "after the faults");
  thread.set_after_faults();
  const StepContext context(thread);
  std::shared_ptr<RuntimeHandle> runtime = context.Find<RuntimeHandle>(kMainRuntime);
  if (runtime == nullptr) runtime = CreateRuntime(context, c.runtime);
  ByName<const Step*> compiles;  // By session.
  for (const Steps& steps : c.threads) {
    for (const Step& step : steps) {
      if (step.Is<CompileStep>()) compiles[step.as()] = &step;
    }
  }
  std::set<std::string> repeated;
  for (const Steps& steps : c.threads) {
    for (const Step& step : steps) {
      // A result or a tensor that the step uses besides its subject may have changed since.
      if (step.error() || NamesUsed(step).size() > 1) continue;
      if (step.Is<EagerStep>() && runtime != nullptr &&
          repeated.insert("eager " + step.graph()).second)
        RepeatEager(thread, step, *runtime);
      if (!step.is_run()) continue;
      const std::string subject = step.subject()->name;
      const Step* const compile = step.graph().empty() ? compiles[subject] : &step;
      if (compile != nullptr && repeated.insert(step.graph() + subject).second)
        RepeatRun(thread, step, *compile, runtime.get());
    }
  }
}

}  // namespace temper
