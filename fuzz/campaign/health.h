#pragma once

#include <span>
#include <string>
#include <vector>

#include "fuzz/campaign/records.h"
#include "kernels/testing/generator.h"

// A run that fuzzed nothing finds nothing. Each function returns the reasons to think so.
namespace temper {

// Before fuzzing: a corpus that has less than half the entries that the latest run left.
std::vector<std::string> FindLostCorpora(const RunLog& run, std::span<const RunLog> earlier);

// Afterwards: no executions, no coverage, or less than a quarter of the edges of the run before.
std::vector<std::string> FindIdleLanes(const RunLog& run, std::span<const RunLog> earlier,
                                       bool interrupted = false);

// The problem of a finding's `input` whose record cannot be rebuilt.
std::string DescribeMissingRecord(const std::filesystem::path& input);

// Afterwards: a project's kernel in `registry` of which no launch was compared with the reference,
// although a target that should reach it ran. Each reason lists why the kernel declined nodes.
std::vector<std::string> FindUncheckedKernels(std::span<const LaneRecord> lanes,
                                              const Registry& registry,
                                              const Generators& generators);

}  // namespace temper
