#pragma once

#include <source_location>
#include <string_view>

// Temper's log, which says why a node does not run on the fastest kind of kernel. It is off until a
// program switches it on:
//
//   temper::SetVerboseLogging(true);
//
// Lines go to Abseil's log with the severity WARNING. Abseil writes them to standard error, unless
// the program has called absl::InitializeLog(), after which the program's own threshold applies.
// Every absl::LogSink gets them too; a sink must not call Temper or fork. The wording of a line may
// change in any release.
//
// Any thread may call these functions, also in a forked child and during exit. They cannot fail.
namespace temper {

// Switches the log on or off for the whole process. Kernels are chosen when a graph is compiled, or
// first run with new shapes, so switch it on before that.
void SetVerboseLogging(bool on);

// Returns whether the log is on. This is one load, so ask before building a message.
bool IsVerboseLogging();

// Writes one line if the log is on.
void LogVerbose(std::string_view line, std::source_location site = std::source_location::current());

}  // namespace temper
