#include "repro/oracles/reference_optimizer.h"

#include <algorithm>
#include <cmath>

#include "runtime/tensor/convert.h"

namespace temper {

using enum OptimizerOptions::Kind;

std::vector<OptimizerSlot> DocumentedSlots(const OptimizerOptions& options) {
  const OptimizerSlot velocity = {"velocity", &OptimizerElement::velocity},
                      mean = {"mean", &OptimizerElement::mean},
                      square = {"square", &OptimizerElement::square};
  if (options.kind == kSgd) return {velocity};
  if (options.kind == kRmsProp && options.centered) return {square, velocity, mean};
  if (options.kind == kRmsProp) return {square, velocity};
  if (options.kind == kAdam || options.kind == kLazyAdam) return {mean, square};
  return {{"accumulator", &OptimizerElement::accumulator}, {"linear", &OptimizerElement::linear}};
}

bool SkipsUnlistedRows(const OptimizerOptions& options) {
  return options.kind == kLazyAdam || options.kind == kFtrl;
}

OptimizerElement UpdatedElement(const OptimizerOptions& options, OptimizerElement e, double g,
                                int64_t step, double rounding) {
  if (options.kind == kSgd) {
    e.velocity = options.momentum * e.velocity + g;
    e.weight -=
        options.learning_rate * (options.nesterov ? g + options.momentum * e.velocity : e.velocity);
  } else if (options.kind == kRmsProp) {
    e.square = std::lerp(g * g, e.square, options.decay);
    e.mean = options.centered ? std::lerp(g, e.mean, options.decay) : 0;
    const double spread = std::max(e.square * (1 + rounding) - e.mean * e.mean, 0.0);
    e.velocity = options.momentum * e.velocity +
                 options.learning_rate * g / std::sqrt(spread + options.epsilon);
    e.weight -= e.velocity;
  } else if (options.kind == kFtrl) {
    const double before = std::pow(e.accumulator, -options.power),
                 after = std::pow(e.accumulator += g * g, -options.power);
    e.linear += g - (after * (1 + rounding) - before) / options.learning_rate * e.weight;
    e.weight = (std::clamp(e.linear, -options.l1, options.l1) - e.linear) /
               (after / options.learning_rate + 2 * options.l2);
  } else {
    e.mean = std::lerp(g, e.mean, options.beta1);
    e.square = std::lerp(g * g, e.square, options.beta2);
    const double mean = (options.nesterov ? std::lerp(g, e.mean, options.beta1) : e.mean) /
                        (1 - std::pow(options.beta1, step));
    e.weight -= options.learning_rate * mean /
                (std::sqrt(e.square / (1 - std::pow(options.beta2, step))) + options.epsilon);
  }
  return e;
}

ReferenceOptimizer::ReferenceOptimizer(const OptimizerOptions& options, const Tensor& initial)
    : options_(options), type_(initial.type()) {
  for (const double weight : ToDoubles(initial))
    elements_.push_back({weight, options_.initial_accumulator});
}

void ReferenceOptimizer::Update(std::span<const Gradient> parts, int64_t divisor, int64_t step) {
  std::map<int64_t, double> listed;
  for (const Gradient& part : parts) {
    const std::vector<int64_t> rows = ToInt64s(part.rows);
    const int64_t length = rows.empty() ? type_.elements() : type_.Extent(1, type_.rank());
    for (int64_t i = 0; const double value : ToDoubles(part.values)) {
      listed[(rows.empty() ? 0 : FirstOf(rows[i / length])) + i % length] +=
          value / static_cast<double>(divisor);
      ++i;
    }
  }
  for (int64_t i = 0; i < type_.elements(); ++i) {
    if (listed.contains(i) || !SkipsUnlistedRows(options_))
      elements_[i] = UpdatedElement(options_, elements_[i], listed[i], step);
  }
}

Tensor ReferenceOptimizer::Value(const std::optional<Dims>& rows) const {
  Dims dims = type_.dims();
  if (rows) dims[0] = std::ssize(*rows);
  const TensorType type = TensorType::Make(type_.dtype(), dims).value();
  std::vector<double> weights(type.elements());
  const int64_t length = rows ? type.Extent(1, type.rank()) : type.elements();
  for (int64_t i = 0; i < type.elements(); ++i)
    weights[i] = elements_[(rows ? FirstOf((*rows)[i / length]) : 0) + i % length].weight;
  return FromDoubles(type, weights).value();
}

}  // namespace temper
