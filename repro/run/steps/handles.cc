#include "repro/run/steps/handles.h"

namespace temper {

HandleOr Take(const StepContext& context, const CloseStep& step) {
  auto& handle = context.subject<Handle>();
  handle.history->closing.Set();
  if (!step.drain) handle.history->cancelling.Set();
  handle.Close(step.drain);
  handle.history->closed.Set();
  return nullptr;
}

HandleOr Take(const StepContext& context, const DropStep& step) {
  context.thread().Drop(step.handle.name);
  return nullptr;
}

HandleOr Take(const StepContext& context, const ReadStep& /*step*/) {
  context.subject<Handle>().Read(context);
  return nullptr;
}

}  // namespace temper
