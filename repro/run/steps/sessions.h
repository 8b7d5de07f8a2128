#pragma once

#include <memory>
#include <optional>

#include "repro/run/steps/runtimes.h"
#include "runtime/session/session.h"

// Takes the steps of repro/case/steps/sessions.h. Each result is compared with serial execution.
namespace temper {

struct SessionHandle final : Handle {
  void Close(bool drain) override;

  std::shared_ptr<Session> session;
  const CaseGraph* source = nullptr;
};

// The outputs of a run.
struct ResultHandle final : Handle {
  // Checks that nothing but an `overwrite` step has changed the outputs.
  void Read(const StepContext& context) const override;

  TensorMap tensors;   // The very tensors that the runtime returned.
  TensorMap snapshot;  // Copies of them.
};

// Returns the results that the tensors of the context's step come `from`, or nothing if one is
// gone.
std::optional<ByName<TensorMap>> FindResults(const StepContext& context);

// Compiles the graph that the context's step names. Returns null if that fails.
HandleOr CompileGraph(const StepContext& context, const RuntimeHandle& runtime);
// Takes the context's step, for which `is_run` is true, on `session`.
HandleOr RunOrSubmit(const StepContext& context, const SessionHandle& session);

HandleOr Take(const StepContext& context, const CompileStep& step);
HandleOr Take(const StepContext& context, const RunStep& step);
HandleOr Take(const StepContext& context, const RunGraphStep& step);
HandleOr Take(const StepContext& context, const SubmitStep& step);
HandleOr Take(const StepContext& context, const OverwriteStep& step);

}  // namespace temper
