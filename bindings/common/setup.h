#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "runtime/session/session.h"

// How both bindings set up runtimes and sessions.
namespace temper {

// Returns the registry that all runtimes of a binding share. It is never destroyed.
const std::shared_ptr<const Registry>& SharedRegistry();

// Creates a runtime on `device`, which is "cpu", "cuda" or "cuda:N". When its last owner drops it,
// it gives its cached memory back, which a single surviving output would otherwise keep. An
// observer in `options` must be a ForkGate.
absl::StatusOr<std::shared_ptr<Runtime>> OpenRuntime(std::string_view device,
                                                     RuntimeOptions options);

// Returns what FindPastAndPresent does, or InvalidArgument if that is nothing.
absl::StatusOr<std::vector<StatePair>> RequirePastAndPresent(const Graph& graph);
// Turns the null that a session gives for a state into FailedPrecondition.
absl::StatusOr<std::shared_ptr<SessionState>> RequireState(std::shared_ptr<SessionState> state);

}  // namespace temper
