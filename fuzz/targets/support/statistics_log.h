#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "repro/run/run_statistics.h"
#include "runtime/op/registry.h"

// How a target tells a campaign, and a person, what it has checked: "name value" lines in its
// log, in the manner of libFuzzer's own "stat::" lines.
namespace temper {

// Counters that add up over processes.
using Counters = std::map<std::string, int64_t>;

inline constexpr std::string_view kLaunchesPrefix = "launches/";  // Then "<operator>/<kernel>".
inline constexpr std::string_view kTypedPrefix = "typed/";  // Then "<operator>/<kernel>/<type>".
inline constexpr std::string_view kSkippedPrefix = "skipped/";  // Then the reason.
// The launches of a project's kernel. Then "<operator>/<kernel>".
inline constexpr std::string_view kCustomPrefix = "custom/";
// The nodes that it declined. Then "<operator>/<kernel>: <reason>".
inline constexpr std::string_view kDeclinedPrefix = "declined/";
// Inputs that met known bugs.
inline constexpr std::string_view kPassedOverCounter = "passed_over";

// The reasons to skip an input that another machine or build can run.
inline constexpr const char* kNeedsCudaSkip = "input: it needs a real GPU, and none was asked for";
inline constexpr const char* kNeedsOperatorSkip = "input: it has an operator of another project";

std::string FormatCounter(std::string_view name, int64_t value);

// What the oracles of this process have skipped.
std::string FormatSkips();

// Lists every kernel of `registry`, even one that never ran.
std::string FormatStatistics(const RunStatistics& statistics, const Registry& registry);

// Adds the "stat::name: value" lines in the log of one process to `counters`. A process prints its
// totals now and then, so the last line with each name counts.
void AddCounters(std::string_view log, Counters& counters);

// The counters whose names begin with `prefix`, by the rest of their names.
Counters CountersUnder(std::string_view prefix, const Counters& counters);

// The median number of elements in a node's output, rounded down to a multiple of 16.
int64_t MedianTensorElements(const Counters& counters);

}  // namespace temper
