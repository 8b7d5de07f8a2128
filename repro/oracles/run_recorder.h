#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"

#include "runtime/op/kernel_observer.h"
#include "sanitizers/crash/fault_locator.h"
#include "sanitizers/reports/finding.h"
#include "sanitizers/seams/guarded_memory.h"

namespace temper {

// Each byte of a kernel's outputs and scratch memory holds this marker before the launch, so that
// an element which is never written can be recognized. The marker is a NaN in every float type, so
// reading such an element also spoils the result.
inline constexpr std::byte kMarker{0xff};
// Writes the marker, except to GPU memory and to an output that reuses an input's memory.
void Mark(const KernelCall& call);

// What one run did with the values of the original graph.
struct RunRecord {
  struct Computed {
    Tensor value;  // A copy in host memory, in the plain layout.
    std::string_view op;
    std::string_view kernel;
    std::string detail;
  };

  absl::flat_hash_map<ValueId, Computed> computed;
  // For each value that a pass replaced or fused away: which of the two, and its successor.
  absl::flat_hash_map<ValueId, std::pair<ValueRewrite, ValueId>> fates;
  // The next two are keyed by a node's first output. For a function, the id of its body's first
  // value; for a control-flow node, the record of each run of a subgraph.
  absl::flat_hash_map<ValueId, ValueId> expansions;
  std::map<ValueId, std::vector<RunRecord>> subgraph_runs;
  std::optional<Finding> bad_plan;
};

using RecordListener = std::function<void(const Graph& original, const RunRecord&)>;

// The kernel name under which each run of a subgraph is counted as a launch.
inline constexpr std::string_view kSubgraphKernel = "subgraph";

// Counts the launches that have a nonempty output, by operator, kernel and first operand's type.
using LaunchCounts = std::map<std::tuple<std::string_view, std::string_view, DType>, int64_t>;

// The kernel observer that feeds the reference check. It checks each plan, writes the marker, makes
// inputs read-only, locates faults and copies every result. It serves one run at a time.
class RunRecorder final : public KernelObserver {
 public:
  // `memory` is null without guard pages.
  RunRecorder(std::shared_ptr<GuardedMemory> memory, LaunchCounts& launches)
      : memory_(std::move(memory)), launches_(launches) {}

  // Returns what has been recorded since the last call.
  RunRecord Take() { return std::exchange(record_, {}); }

  // Copying a result from a GPU waits for its kernel, which hides a wait that the runtime lacks.
  void set_keeps_results(bool keeps) { keeps_results_ = keeps; }

  void BeforePlan(const Plan& plan) override;
  absl::Status BeforePrepare(const KernelCall& call) override;
  void AfterPrepare(const KernelCall& call, const absl::Status& result) override;
  absl::Status BeforeLaunch(const KernelCall& call) override;
  void AfterLaunch(const KernelCall& call, const absl::Status& result) override;
  absl::Status BeforeSubgraph(const Graph& graph, const Node& node, const OpDef& def) override;
  void AfterSubgraph() override;

 private:
  void Watch(const KernelCall& call);
  void Keep(const KernelCall& call);

  const std::shared_ptr<GuardedMemory> memory_;
  LaunchCounts& launches_;
  bool keeps_results_ = true;
  RunRecord record_;
  // The records of the graphs around the running subgraph, each with its node's first output.
  std::vector<std::pair<ValueId, RunRecord>> suspended_;
};

}  // namespace temper
