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

// The host's outputs and scratch memory are filled with this before each launch, unless they lie
// over an input. It is a NaN in every float type, so stale reads spread as well.
inline constexpr std::byte kMarker{0xff};
void Mark(const KernelCall& call);

// What one run did with the values of the original graph.
struct RunRecord {
  struct Computed {
    Tensor value;  // A plain copy.
    std::string_view op;
    std::string_view kernel;
    std::string detail;
  };

  absl::flat_hash_map<ValueId, Computed> computed;
  absl::flat_hash_map<ValueId, std::pair<Fate, ValueId>>
      fates;  // Of those that were replaced or fused.
  // These two go by a node's first output.
  absl::flat_hash_map<ValueId, ValueId> expansions;
  std::map<ValueId, std::vector<RunRecord>> subgraph_runs;
  std::optional<Finding> bad_plan;
};

using RecordListener = std::function<void(const Graph& original, const RunRecord&)>;

// Stands for the kernel of a control-flow operator, each of whose subgraph runs counts as a launch.
inline constexpr std::string_view kSubgraphKernel = "subgraph";

// Launches with something to compute, by operator, kernel and the type of the first operand.
using LaunchCounts = std::map<std::tuple<std::string_view, std::string_view, DType>, int64_t>;

// Stands at the kernel seam: marks outputs, makes inputs read-only, locates faults and copies every
// result. It serves one run at a time.
class RunRecorder final : public KernelObserver {
 public:
  // `memory` is null without guard pages.
  RunRecorder(std::shared_ptr<GuardedMemory> memory, LaunchCounts& launches)
      : memory_(std::move(memory)), launches_(launches) {}

  // What has been recorded since the last call.
  RunRecord Take() { return std::exchange(record_, {}); }

  void BeforePlan(const Plan& plan) override;
  absl::Status BeforePrepare(const KernelCall& call) override;
  void AfterPrepare(const KernelCall& call, const absl::Status& result) override;
  absl::Status BeforeLaunch(const KernelCall& call) override;
  void AfterLaunch(const KernelCall& call, const absl::Status& result) override;
  absl::Status BeforeSubgraph(const Node& node, const OpDef& def) override;
  void AfterSubgraph() override;

 private:
  void Watch(const KernelCall& call);
  void Keep(const KernelCall& call);

  const std::shared_ptr<GuardedMemory> memory_;
  LaunchCounts& launches_;
  RunRecord record_;
  std::vector<std::pair<ValueId, RunRecord>> suspended_;  // While a subgraph of that node runs.
};

}  // namespace temper
