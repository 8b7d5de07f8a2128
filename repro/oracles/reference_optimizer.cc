#include "repro/oracles/reference_optimizer.h"

#include <cmath>

#include "runtime/tensor/convert.h"

namespace temper {

using enum OptimizerOptions::Kind;

ReferenceOptimizer::ReferenceOptimizer(const OptimizerOptions& options, const Tensor& initial)
    : o_(options), type_(initial.type()) {
  for (const double weight : ToDoubles(initial))
    elements_.push_back({weight, o_.initial_accumulator});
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
    if (listed.contains(i) || (o_.kind != kLazyAdam && o_.kind != kFtrl))
      UpdateOne(elements_[i], listed[i], static_cast<double>(step));
  }
}

void ReferenceOptimizer::UpdateOne(Element& e, double g, double step) const {
  if (o_.kind == kSgd) {
    e.velocity = o_.momentum * e.velocity + g;
    e.weight -= o_.learning_rate * (o_.nesterov ? g + o_.momentum * e.velocity : e.velocity);
  } else if (o_.kind == kRmsProp) {
    e.square = std::lerp(g * g, e.square, o_.decay);
    e.mean = o_.centered ? std::lerp(g, e.mean, o_.decay) : 0;
    e.velocity = o_.momentum * e.velocity +
                 o_.learning_rate * g / std::sqrt(e.square - e.mean * e.mean + o_.epsilon);
    e.weight -= e.velocity;
  } else if (o_.kind == kFtrl) {
    const double before = std::pow(e.accumulator, -o_.power),
                 after = std::pow(e.accumulator += g * g, -o_.power);
    e.linear += g - (after - before) / o_.learning_rate * e.weight;
    e.weight =
        (std::clamp(e.linear, -o_.l1, o_.l1) - e.linear) / (after / o_.learning_rate + 2 * o_.l2);
  } else {
    e.mean = std::lerp(g, e.mean, o_.beta1);
    e.square = std::lerp(g * g, e.square, o_.beta2);
    const double mean =
        (o_.nesterov ? std::lerp(g, e.mean, o_.beta1) : e.mean) / (1 - std::pow(o_.beta1, step));
    e.weight -= o_.learning_rate * mean /
                (std::sqrt(e.square / (1 - std::pow(o_.beta2, step))) + o_.epsilon);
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
