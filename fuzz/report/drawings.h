#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string_view>

#include "fuzz/campaign/records.h"

// Computes the geometry of the page's pictures. page.html turns it into SVG, and escapes the
// labels.
namespace temper {

// Lays out a graph's nodes as boxes, in rows by depth, and highlights the one named `failing_node`.
// Returns null for a graph that is too large to read.
nlohmann::json DrawGraph(const CaseGraph& source, std::string_view failing_node);

// Lays out a row for each thread, with a bar wherever that thread ran. `trace` is the output of
// `temper_replay --trace`. Returns null if it has no events.
nlohmann::json DrawTimeline(std::string_view trace);

// Lays out a chart of edges and a chart of executions, with a line for each fuzzer. The time axis
// leaves out the pauses between runs.
nlohmann::json DrawCharts(std::span<const RunLog> logs);

}  // namespace temper
