#include "repro/oracles/run_recorder.h"

#include <algorithm>

#include "repro/oracles/plan_check.h"
#include "runtime/op/dispatch.h"
#include "runtime/op/op_def.h"
#include "runtime/plan/plan.h"
#include "sanitizers/seams/situations.h"

namespace temper {
namespace {

Tensor PlainCopy(const Tensor& tensor, Layout layout) {
  if (layout == Layout::kPlain || !LayoutMatters(tensor.dims())) return tensor.Clone().value();
  Tensor plain = Tensor::Allocate(tensor.type()).value();
  SwitchLayout(tensor.type(), layout, tensor.bytes().data(), plain.mutable_bytes().data());
  return plain;
}

}  // namespace

void Mark(const KernelCall& call) {
  if (call.def.writes_gpu()) return;
  for (Tensor& output : call.outputs) {
    const auto shares = [&](const Tensor& input) {
      return input.bytes().data() == output.bytes().data();
    };
    if (std::ranges::none_of(call.inputs, shares))
      std::ranges::fill(output.mutable_bytes(), kMarker);
  }
  std::ranges::fill(call.scratch, kMarker);
}

void RunRecorder::BeforePlan(const Plan& plan) {
  if (!record_.bad_plan) record_.bad_plan = CheckPlan(plan);
  for (const Rewrites& rewrites : plan.rewrites) {
    for (const auto& [id, rewrite, successor, expansion] : *rewrites) {
      if (successor != kNoValue) record_.fates[id] = {rewrite, successor};
      if (expansion != kNoValue) record_.expansions[id] = expansion;
    }
  }
}

void RunRecorder::Watch(const KernelCall& call) {
  for (const Tensor& input : call.inputs) {
    if (memory_ != nullptr && input.present())
      memory_->SetWritable(input.buffer().data.get(), false);
  }
  // A kernel that appends writes into the block of an input, as does a run whose output is bound.
  for (const Tensor& output : call.outputs) {
    if (memory_ != nullptr && output.present())
      memory_->SetWritable(output.buffer().data.get(), true);
  }
  BeginLocatingFaults(call);
}

absl::Status RunRecorder::BeforePrepare(const KernelCall& call) {
  Watch(call);
  return absl::OkStatus();
}

void RunRecorder::AfterPrepare(const KernelCall& /*call*/, const absl::Status& /*result*/) {
  EndLocatingFaults();
}

absl::Status RunRecorder::BeforeLaunch(const KernelCall& call) {
  if (record_.bad_plan) return RefuseBadPlan();
  NoteLaunch(call);
  Mark(call);
  Watch(call);
  return absl::OkStatus();
}

void RunRecorder::AfterLaunch(const KernelCall& call, const absl::Status& result) {
  // Work on a GPU has only been queued, and may fault while Keep fetches its results. So faults are
  // located until Keep returns.
  if (result.ok() && keeps_results_) Keep(call);
  EndLocatingFaults();
}

absl::Status RunRecorder::BeforeSubgraph(const Graph& graph, const Node& node, const OpDef& def) {
  if (record_.bad_plan) return RefuseBadPlan();
  ++launches_[{def.name, kSubgraphKernel, DType::kBool}];
  suspended_.emplace_back(graph.values[node.outputs[0]].origin, Take());
  return absl::OkStatus();
}

void RunRecorder::AfterSubgraph() {
  RunRecord inner = std::exchange(record_, std::move(suspended_.back().second));
  record_.bad_plan = inner.bad_plan;
  record_.subgraph_runs[suspended_.back().first].push_back(std::move(inner));
  suspended_.pop_back();
}

void RunRecorder::Keep(const KernelCall& call) {
  if (std::ranges::any_of(call.outputs,
                          [](const Tensor& output) { return !output.buffer().bytes().empty(); }))
    ++launches_[{call.def.op, call.def.name,
                 (call.inputs.empty() ? call.outputs[0] : call.inputs[0]).dtype()}];
  // Fetching an upload's result would wait for the upload, and so hide a later kernel that fails to
  // wait.
  if (call.def.route == Route::kHostToGpu) return;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const ValueId id = call.node.outputs[i];
    if (id == kNoValue || call.graph.values[id].origin == kNoValue) continue;
    const absl::StatusOr<Tensor> on_host = call.outputs[i].ToHost();
    // A failed copy needs no report, since a GPU that has failed also fails the run.
    if (on_host.ok())
      record_.computed[call.graph.values[id].origin] = {
          PlainCopy(*on_host, call.graph.values[id].layout), call.def.op, call.def.name,
          std::string(call.detail)};
  }
}

}  // namespace temper
