#include "runtime/session/kernel_timer.h"

#include <algorithm>

#include "runtime/base/enum_names.h"
#include "runtime/gpu/gpu.h"
#include "runtime/plan/plan.h"

namespace temper {
namespace {

// The switch has no default, so that the compiler refuses a route that has no name.
const char* DeviceLabelOf(Route route) {
  switch (route) {
    case Route::kGpu:
      return "gpu";
    case Route::kHostToGpu:
      return "to gpu";
    case Route::kGpuToHost:
      return "to cpu";
    case Route::kHost:
      break;
  }
  return "cpu";
}

std::string OpWithEpilogue(const Node& node) {
  std::string op = node.op;
  for (int i = 0; i < node.epilogue.addends; ++i) op += "+Add";
  // Without its "k", an activation's enumerator is the name of its operator.
  if (const Activation::Kind kind = node.epilogue.activation.kind; kind != Activation::Kind::kNone)
    absl::StrAppend(&op, "+", magic_enum::enum_name(kind).substr(1));
  return op;
}

}  // namespace

absl::Duration MedianOf(std::vector<absl::Duration> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

std::vector<NodeTiming> KernelTimer::Timings() const {
  std::vector<NodeTiming> timings;
  for (const std::vector<Record>& plan : records_) {
    for (const Record& record : plan) {
      if (!record.samples.empty())
        timings.emplace_back(record.timing).median = MedianOf(record.samples);
    }
  }
  return timings;
}

void KernelTimer::BeforePlan(const Plan& plan) {
  if (plans_begun_ && ++*plans_begun_ > records_.size())
    records_.emplace_back(plan.graph.nodes.size());
  graph_ = &plan.graph;
  inner_->BeforePlan(plan);
}

KernelTimer::Record* KernelTimer::RecordOf(const KernelCall& call) {
  if (plans_begun_.value_or(0) == 0 || &call.graph != graph_) return nullptr;
  return &records_[*plans_begun_ - 1][&call.node - graph_->nodes.data()];
}

absl::Status KernelTimer::BeforeLaunch(const KernelCall& call) {
  if (Record* const record = RecordOf(call)) record->launched_at = clock_->Now();
  return inner_->BeforeLaunch(call);
}

void KernelTimer::AfterLaunch(const KernelCall& call, const absl::Status& result) {
  Record* const record = RecordOf(call);
  // An error of the GPU is reported when the run's result is downloaded.
  if (record != nullptr && call.def.writes_gpu()) call.gpu->Synchronize().IgnoreError();
  inner_->AfterLaunch(call, result);
  if (record == nullptr) return;
  record->samples.push_back(clock_->Now() - record->launched_at);
  if (record->samples.size() > 1) return;
  record->timing = {
      .node = std::string(call.graph.NameOf(call.node)),
      .op = OpWithEpilogue(call.node),
      .kernel = absl::StrCat(call.def.name, call.detail.empty() ? "" : " ", call.detail),
      .output = call.outputs[0].type().ToString(),
      .device = DeviceLabelOf(call.def.route)};
}

}  // namespace temper
