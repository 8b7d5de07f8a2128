#include "bindings/common/setup.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "bindings/common/fork_gate.h"

#include "kernels/builtin.h"
#include "kernels/cuda/cuda.h"
#include "runtime/op/registry.h"

namespace temper {

const std::shared_ptr<const Registry>& SharedRegistry() {
  static const absl::NoDestructor<std::shared_ptr<const Registry>> registry(BuiltinRegistry());
  return *registry;
}

absl::StatusOr<std::shared_ptr<Runtime>> OpenRuntime(std::string_view device,
                                                     RuntimeOptions options) {
  int gpu = 0;
  if (std::string_view number = device;
      device == "cuda" ||
      (absl::ConsumePrefix(&number, "cuda:") && absl::SimpleAtoi(number, &gpu))) {
    ABSL_ASSIGN_OR_RETURN(options.gpu, OpenCuda(gpu));
  } else if (device != "cpu") {
    return Invalid("the device is '", device, "'; expected 'cpu', 'cuda' or 'cuda:N'");
  }
  if (options.observer == nullptr) options.observer = std::make_shared<ForkGate>();
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<Runtime> runtime,
                        Runtime::Create(SharedRegistry(), std::move(options)));
  Runtime* const pointer = runtime.get();
  return std::shared_ptr<Runtime>(pointer, [owner = std::move(runtime)](Runtime*) mutable {
    const std::shared_ptr<Allocator> pool = owner->allocator();
    owner.reset();
    pool->Trim();
  });
}

absl::StatusOr<std::vector<StatePair>> RequirePastAndPresent(const Graph& graph) {
  std::vector<StatePair> pairs = FindPastAndPresent(graph);
  if (!pairs.empty()) return pairs;
  return Invalid("the model has no input named 'past' with an output named 'present'; name each ",
                 "pair of its state");
}

absl::StatusOr<std::shared_ptr<SessionState>> RequireState(std::shared_ptr<SessionState> state) {
  if (state != nullptr) return state;
  return absl::FailedPreconditionError(
      "the session has no state: it was made without one, is closed, or was inherited through "
      "fork");
}

}  // namespace temper
