#pragma once

#include <memory>
#include <span>

#include "runtime/base/recent_cache.h"
#include "runtime/plan/plan_template.h"
#include "runtime/session/compilation.h"

namespace temper {

class Executable;

// The plan of a segment for one set of inputs.
struct SegmentPlan : Plan {
  // A template, and what its plans leave to be done.
  struct Family {
    PlanTemplate plan_template;
    // If not null, it takes the plan's outputs and gives those of the segment.
    std::shared_ptr<const Executable> rest;
  };

  size_t bytes() const { return own_bytes; }

  std::shared_ptr<const Family> family;  // Null for the plan of a segment whose types are fixed.
  Facts facts;
  size_t own_bytes = 0;
};

// Finds or makes the plans of one segment. Thread-safe.
class SegmentPlanner {
 public:
  // `earlier_rewrites`, which may be null, are reported with each plan.
  SegmentPlanner(std::shared_ptr<const Compilation> compilation, std::shared_ptr<Origins> origins,
                 Segment segment, Rewrites earlier_rewrites);

  // Builds the only plan of a segment in which every type is known. Call it before any other thread
  // has the planner.
  absl::Status PlanOnce();

  // Sets `key` to a text that is equal for two sets of inputs exactly if they have the same plan.
  // It moves an input that decides a shape to the host.
  absl::Status MakeKey(std::span<Tensor> inputs, std::string& key) const;
  absl::StatusOr<std::shared_ptr<const SegmentPlan>> PlanFor(std::span<const Tensor> inputs,
                                                             std::string_view key) const;

  // The segment's graph is empty after PlanOnce.
  const Segment& segment() const { return segment_; }

 private:
  using Pointer = std::shared_ptr<const SegmentPlan>;

  // Returns null if the template of no other plan suits the inputs.
  absl::StatusOr<Pointer> Reshape(std::span<const Tensor> inputs,
                                  std::vector<Pointer> others) const;
  absl::StatusOr<Pointer> PlanAnew(std::span<const Tensor> inputs) const;
  absl::StatusOr<Pointer> Instantiate(std::shared_ptr<const SegmentPlan::Family> family,
                                      std::span<const Tensor> inputs, Facts facts,
                                      const PlanTemplate::Earlier* earlier) const;

  const std::shared_ptr<const Compilation> compilation_;
  const std::shared_ptr<Origins> origins_;
  const Rewrites earlier_rewrites_;
  Segment segment_;
  Pointer only_plan_;
  mutable RecentCache<SegmentPlan> plans_;
};

}  // namespace temper
