#pragma once

#include <functional>
#include <optional>
#include <string>

#include "fuzz/campaign/finding_files.h"

// Replays and minimizes the inputs of the byte-level targets. These inputs are not cases, so only
// the target's own program can run them.
namespace temper {

// Runs `failing.input` once, in a fresh process. Returns nothing if it passes.
absl::StatusOr<std::optional<Finding>> ReplayBytes(const FailingInput& failing,
                                                   const Triage& triage, CaseLimits limits);

// Removes ever shorter ranges of bytes, or of a binding's steps, for as long as the signature stays
// the same and `keep_going` returns true. Then replays the result `runs` times, to measure how
// often it fails.
absl::StatusOr<FindingFiles> MinimizeBytes(FailingInput failing, const Triage& triage,
                                           CaseLimits limits, int runs,
                                           const std::function<bool()>& keep_going);

}  // namespace temper
