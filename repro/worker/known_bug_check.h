#pragma once

#include <filesystem>

#include "repro/launch/known_bugs.h"
#include "repro/launch/verdict.h"

namespace temper {

// Replays a regression case or a byte-level input in a child process of this build, as
// `temper_replay --known-bugs` does. A failure that the list excuses counts as clean. A listed case
// that passes, or that fails with another signature, is a finding.
Verdict ReplayWithKnownBugs(const KnownBugs& known, const std::filesystem::path& path);

}  // namespace temper
