#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "repro/oracles/run_recorder.h"

namespace temper {

// What a runner has checked.
struct RunStatistics {
  int64_t cases = 0;
  int64_t graphs_compared = 0;  // Compiled, run and compared with the reference; once per session.
  int64_t nodes = 0;            // In those graphs.
  int64_t clean_errors = 0;     // Expected errors that came.
  std::map<int64_t, int64_t>
      tensor_sizes;  // Elements of node outputs in those graphs, and how often.
  LaunchCounts launches;
};

}  // namespace temper
