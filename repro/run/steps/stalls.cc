#include "repro/run/steps/stalls.h"

namespace temper {

HandleOr Take(const StepContext& context, const StallStep& step) {
  RuntimeRecord& runtime = *context.subject<Handle>().history->record;
  context.watch().Edit([&] {
    runtime.kernels_to_pass = step.after;
    runtime.kernels_to_stall = step.count;
    runtime.stalls_prepare = step.prepare;
  });
  return nullptr;
}

HandleOr Take(const StepContext& context, const SettleStep& step) {
  step.late ? context.watch().Stall() : context.watch().Settle();
  return nullptr;
}

}  // namespace temper
