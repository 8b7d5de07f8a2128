#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"

#include "repro/oracles/run_recorder.h"

namespace temper {

// What one of a project's own kernels did with the nodes that it was offered.
struct CustomKernelUse {
  int64_t launches = 0;
  std::map<std::string, int64_t> declines;  // By reason.
};

// What a CaseRunner has checked so far.
struct RunStatistics {
  int64_t cases = 0;
  int64_t graphs_compared = 0;  // Compiled, run and compared with the reference; once per session.
  int64_t nodes = 0;            // In those graphs.
  int64_t nodes_evaluated = 0;  // Also compared with ONNX Runtime.
  int64_t clean_errors = 0;     // Expected errors that came.
  int64_t gradients_compared = 0;   // Runs of differentiated graphs.
  int64_t gradients_confirmed = 0;  // Those that finite differences could check.
  // The number of nodes in the compared graphs, by the element count of their first output.
  std::map<int64_t, int64_t> tensor_sizes;
  LaunchCounts launches;
  std::map<std::string, CustomKernelUse> custom_kernels;  // By full name.

  absl::flat_hash_set<uint64_t> trace_hashes;  // Of the workloads that ran under the scheduler.
  int64_t scheduling_points = 0;               // Summed over one run for each trace hash.
  int64_t child_processes = 0;
};

}  // namespace temper
