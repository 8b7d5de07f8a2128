#pragma once

#include <optional>
#include <string_view>

#include "sanitizers/reports/finding.h"

namespace temper {

// Returns the first report in one process's output, with the rest of the log as its details. A
// report is one of Temper's findings, a failed check or assertion, or that of a sanitizer or of
// libFuzzer. Unrelated lines may stand between its lines. If the log lacks its header, its summary
// line still counts as a report.
//
// Logs with time stamps or with the output of several processes need logs::LogParser instead.
std::optional<Finding> FindInLog(std::string_view log);

}  // namespace temper
