#include "repro/oracles/reference_optimizer.h"

#include <cmath>

#include "runtime/tensor/convert.h"

namespace temper {

using enum OptimizerOptions::Kind;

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
    if (listed.contains(i) || (options_.kind != kLazyAdam && options_.kind != kFtrl))
      UpdateOne(elements_[i], listed[i], static_cast<double>(step));
  }
}

void ReferenceOptimizer::UpdateOne(Element& e, double g, double step) const {
  if (options_.kind == kSgd) {
    e.velocity = options_.momentum * e.velocity + g;
    e.weight -= options_.learning_rate *
                (options_.nesterov ? g + options_.momentum * e.velocity : e.velocity);
  } else if (options_.kind == kRmsProp) {
    e.square = std::lerp(g * g, e.square, options_.decay);
    e.mean = options_.centered ? std::lerp(g, e.mean, options_.decay) : 0;
    e.velocity =
        options_.momentum * e.velocity +
        options_.learning_rate * g / std::sqrt(e.square - e.mean * e.mean + options_.epsilon);
    e.weight -= e.velocity;
  } else if (options_.kind == kFtrl) {
    const double before = std::pow(e.accumulator, -options_.power),
                 after = std::pow(e.accumulator += g * g, -options_.power);
    e.linear += g - (after - before) / options_.learning_rate * e.weight;
    e.weight = (std::clamp(e.linear, -options_.l1, options_.l1) - e.linear) /
               (after / options_.learning_rate + 2 * options_.l2);
  } else {
    e.mean = std::lerp(g, e.mean, options_.beta1);
    e.square = std::lerp(g * g, e.square, options_.beta2);
    const double mean = (options_.nesterov ? std::lerp(g, e.mean, options_.beta1) : e.mean) /
                        (1 - std::pow(options_.beta1, step));
    e.weight -= options_.learning_rate * mean /
                (std::sqrt(e.square / (1 - std::pow(options_.beta2, step))) + options_.epsilon);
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
