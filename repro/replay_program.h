#pragma once

#include <span>
#include <string_view>

#include "sanitizers/fault_injector.h"

namespace temper {

// What begins the lines of the program's standard output that `temper replay` reads.
inline constexpr std::string_view kScheduleLine = "schedule ";
inline constexpr std::string_view kHashLine = "trace hash: ";
inline constexpr std::string_view kFaultsLine = "faults ";
// These two go on with a number for each seam.
inline constexpr std::string_view kCallsLine = "calls: ";
inline constexpr std::string_view kPositionsLine = "positions swept: ";

CallCounts ParseCalls(std::string_view numbers);

// The body of temper_replay, which runs case files in this process. Returns its exit status: 0
// clean, 1 a finding, 2 a bad case, 3 a broken set-up.
int ReplayProgram(std::span<char* const> arguments);

}  // namespace temper
