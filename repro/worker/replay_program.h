#pragma once

#include <span>
#include <string_view>

#include "sanitizers/seams/fault_injector.h"

namespace temper {

// What begins the lines of the program's standard output that other programs read.
inline constexpr std::string_view kScheduleLine = "schedule ";
inline constexpr std::string_view kHashLine = "trace hash: ";
inline constexpr std::string_view kFaultsLine = "faults ";
inline constexpr std::string_view kCaseLine = "case ";
inline constexpr std::string_view kHandoverLine = "handover ";  // Point, thread, and 1 if forced.
inline constexpr std::string_view kResultLine = "result\t";     // File, value, operator and kernel.
inline constexpr std::string_view kIsaLine = "instruction set: ";  // On standard error.
// These two go on with a number for each seam.
inline constexpr std::string_view kCallsLine = "calls: ";
inline constexpr std::string_view kPositionsLine = "positions swept: ";
// This one goes on with the number of steps that were always skipped or refused.
inline constexpr std::string_view kNoEffectLine = "steps without effect: ";

// Its exit statuses beyond those of a finding (1), a bad case (2) and a broken set-up (3). Nothing
// failed, but a check that a case asks for was never made:
inline constexpr int kExitMissedCheck = 4;
// Nothing failed, but this host lacks what a case needs:
inline constexpr int kExitSkipped = 77;

CallCounts ParseCalls(std::string_view numbers);

// The body of temper_replay, which runs case files in this process. Returns its exit status.
int ReplayProgram(std::span<char* const> arguments);

}  // namespace temper
