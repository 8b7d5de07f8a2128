#include "runtime/session/segment_planner.h"

#include <algorithm>
#include <utility>

#include "runtime/gpu/transfers.h"
#include "runtime/session/executable.h"

namespace temper {

SegmentPlanner::SegmentPlanner(std::shared_ptr<const Compilation> compilation,
                               std::shared_ptr<Origins> origins, Segment segment,
                               Rewrites earlier_rewrites)
    : compilation_(std::move(compilation)),
      origins_(std::move(origins)),
      earlier_rewrites_(std::move(earlier_rewrites)),
      segment_(std::move(segment)),
      plans_(compilation_->shared_environment->caches, compilation_->max_plans) {}

absl::Status SegmentPlanner::PlanOnce() {
  ABSL_ASSIGN_OR_RETURN(
      Plan plan, MakeFixedPlan(std::exchange(segment_.graph, {}), *origins_, compilation_->kernels,
                               compilation_->environment()));
  if (earlier_rewrites_ != nullptr) plan.rewrites.push_back(earlier_rewrites_);
  only_plan_ = std::make_shared<const SegmentPlan>(std::move(plan));
  return absl::OkStatus();
}

absl::Status SegmentPlanner::MakeKey(std::span<Tensor> inputs, std::string& key) const {
  key.clear();
  if (only_plan_ != nullptr) return absl::OkStatus();
  const SharedEnvironment& shared = *compilation_->shared_environment;
  ABSL_RETURN_IF_ERROR(MoveToHost(inputs, shared.gpu.get(), *shared.allocator,
                                  [&](size_t i) -> bool { return segment_.decides_shape[i]; }));
  key.reserve(inputs.size() * sizeof(TensorType));
  for (size_t i = 0; i < inputs.size(); ++i) {
    AppendKey(inputs[i].type(), key);
    if (segment_.decides_shape[i]) {
      key += AsText(inputs[i].bytes());
    } else {
      key += inputs[i].on_gpu() ? 'g' : 'h';
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<SegmentPlanner::Pointer> SegmentPlanner::PlanFor(std::span<const Tensor> inputs,
                                                                std::string_view key) const {
  if (only_plan_ != nullptr) return only_plan_;
  return plans_.FindOrBuild(key, [&](std::vector<Pointer> others) -> absl::StatusOr<Pointer> {
    absl::StatusOr<Pointer> reshaped = Reshape(inputs, std::move(others));
    // The plan that a reshape starts from cannot give way, so it may be what took the room.
    if (reshaped.ok() ? *reshaped != nullptr : !HasReason(reshaped.status(), reasons::kMemoryLimit))
      return reshaped;
    return PlanAnew(inputs);
  });
}

absl::StatusOr<SegmentPlanner::Pointer> SegmentPlanner::Reshape(std::span<const Tensor> inputs,
                                                                std::vector<Pointer> others) const {
  std::vector<Pointer> latest;  // Of each template.
  for (Pointer& other : std::exchange(others, {})) {
    if (std::ranges::count(latest, other->family, &SegmentPlan::family) == 0)
      latest.push_back(std::move(other));
  }
  for (const Pointer& other : latest) {
    ABSL_ASSIGN_OR_RETURN(std::optional<Facts> facts,
                          other->family->plan_template.shapes().Run(inputs, other->facts,
                                                                    compilation_->environment()));
    const PlanTemplate::Earlier earlier = {*other, other->facts};
    if (facts) return Instantiate(other->family, inputs, *std::move(facts), &earlier);
  }
  return nullptr;
}

absl::StatusOr<SegmentPlanner::Pointer> SegmentPlanner::PlanAnew(
    std::span<const Tensor> inputs) const {
  std::optional<Graph> rest;
  ABSL_ASSIGN_OR_RETURN(
      PlanTemplate plan_template,
      PlanTemplate::Create(segment_, inputs, *origins_, compilation_->environment(), rest));
  auto family = std::make_shared<SegmentPlan::Family>(std::move(plan_template));
  if (rest) {
    ABSL_ASSIGN_OR_RETURN(family->rest,
                          Executable::CompileRest(compilation_, origins_, *std::move(rest)));
  }
  return Instantiate(family, inputs, family->plan_template.shapes().traced(), nullptr);
}

absl::StatusOr<SegmentPlanner::Pointer> SegmentPlanner::Instantiate(
    std::shared_ptr<const SegmentPlan::Family> family, std::span<const Tensor> inputs, Facts facts,
    const PlanTemplate::Earlier* earlier) const {
  const PlanTemplate& plan_template = family->plan_template;
  ABSL_ASSIGN_OR_RETURN(Plan plan,
                        plan_template.MakePlan(inputs, facts, earlier, compilation_->kernels,
                                               compilation_->environment()));
  if (earlier_rewrites_ != nullptr) plan.rewrites.push_back(earlier_rewrites_);
  // Kernels, slots and locations take about as much as the graph.
  size_t bytes = 2 * EstimatedBytes(plan.graph) + facts.size() * sizeof(facts[0]);
  if (earlier == nullptr) bytes += plan_template.bytes();
  for (size_t slot = 0; slot < facts.size(); ++slot) {
    if (earlier == nullptr || facts[slot] != earlier->facts[slot])
      bytes += facts[slot]->elements.bytes().size();
  }
  return std::make_shared<const SegmentPlan>(std::move(plan), std::move(family), std::move(facts),
                                             bytes);
}

}  // namespace temper
