#pragma once

#include <array>
#include <initializer_list>

#include "repro/case/step.h"

namespace temper {

struct StepWeight {
  size_t kind_index;
  int weight;
};

template <typename Kind>
constexpr StepWeight Weight(int weight) {
  return {AllSteps::IndexOf<Kind>(), weight};
}

// How often each kind of step is drawn, relative to the others. A kind that is not listed has 0.
//
//   const StepWeights weights = {Weight<RunStep>(3), Weight<WaitStep>(1)};
class StepWeights {
 public:
  StepWeights(std::initializer_list<StepWeight> entries) { Set(entries); }

  // Returns a copy in which these kinds have other weights.
  StepWeights With(std::initializer_list<StepWeight> entries) const {
    StepWeights changed = *this;
    changed.Set(entries);
    return changed;
  }
  template <typename Kind>
  bool Includes() const {
    return weights_[AllSteps::IndexOf<Kind>()] > 0;
  }
  const std::array<int, kStepKindCount>& by_kind() const { return weights_; }

 private:
  void Set(std::initializer_list<StepWeight> entries) {
    for (const StepWeight& entry : entries) weights_[entry.kind_index] = entry.weight;
  }

  std::array<int, kStepKindCount> weights_ = {};
};

}  // namespace temper
