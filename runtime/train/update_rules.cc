#include "runtime/train/update_rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

using enum OptimizerOptions::Kind;

// Applies one training step's update to a weight with elements of type T. docs/training.md has the
// formulas.
template <typename T>
class Updater {
 public:
  Updater(const OptimizerOptions& options, Parameter& parameter, int64_t step)
      : options_(options), parameter_(parameter), step_(static_cast<double>(step)) {}

  // Updates as many elements as `gradient` has, from the element `first` on.
  void Run(int64_t first, std::span<const T> gradient) const {
    std::array<T*, 3> slots = {};
    for (size_t i = 0; i < parameter_.slots.size(); ++i)
      slots[i] = parameter_.slots[i].mutable_data<T>().data() + first;
    T* const weights = parameter_.value.mutable_data<T>().data() + first;
    switch (options_.kind) {
      case kSgd:
        return Sgd(gradient, weights, slots[0]);
      case kRmsProp:
        return RmsProp(gradient, weights, slots[0], slots[1], slots[2]);
      case kAdam:
      case kLazyAdam:
        return Adam(gradient, weights, slots[0], slots[1]);
      case kFtrl:
        return Ftrl(gradient, weights, slots[0], slots[1]);
    }
  }

 private:
  void Sgd(std::span<const T> g, T* __restrict w, T* __restrict velocity) const {
    const T rate = options_.learning_rate, momentum = options_.momentum;
    const bool nesterov = options_.nesterov;
    for (size_t i = 0; i < g.size(); ++i) {
      velocity[i] = momentum * velocity[i] + g[i];
      w[i] -= rate * (nesterov ? g[i] + momentum * velocity[i] : velocity[i]);
    }
  }

  void RmsProp(std::span<const T> g, T* __restrict w, T* __restrict square, T* __restrict velocity,
               T* __restrict mean) const {
    const T rate = options_.learning_rate, momentum = options_.momentum, decay = options_.decay,
            gain = 1 - options_.decay, epsilon = options_.epsilon;
    const bool centered = options_.centered;
    for (size_t i = 0; i < g.size(); ++i) {
      T spread = square[i] = decay * square[i] + gain * g[i] * g[i];
      if (centered) {
        mean[i] = decay * mean[i] + gain * g[i];
        spread = std::max<T>(spread - mean[i] * mean[i], 0);  // Rounding may make it negative.
      }
      velocity[i] =
          momentum * velocity[i] + rate * g[i] / __builtin_elementwise_sqrt(spread + epsilon);
      w[i] -= velocity[i];
    }
  }

  void Adam(std::span<const T> g, T* __restrict w, T* __restrict mean, T* __restrict square) const {
    const T beta1 = options_.beta1, gain1 = 1 - options_.beta1, beta2 = options_.beta2,
            gain2 = 1 - options_.beta2, epsilon = options_.epsilon;
    const T rate = options_.learning_rate / (1 - std::pow(options_.beta1, step_));
    const T unbias = 1 / (1 - std::pow(options_.beta2, step_));
    const bool nesterov = options_.nesterov;
    for (size_t i = 0; i < g.size(); ++i) {
      mean[i] = beta1 * mean[i] + gain1 * g[i];
      square[i] = beta2 * square[i] + gain2 * g[i] * g[i];
      w[i] -= rate * (nesterov ? beta1 * mean[i] + gain1 * g[i] : mean[i]) /
              (__builtin_elementwise_sqrt(square[i] * unbias) + epsilon);
    }
  }

  // FTRL computes in double, since it subtracts powers that are nearly equal.
  void Ftrl(std::span<const T> g, T* w, T* accumulator, T* linear) const {
    const auto scale = [&](double sum) {
      return std::pow(sum, -options_.power) / options_.learning_rate;
    };
    for (size_t i = 0; i < g.size(); ++i) {
      const double sum = accumulator[i] + double{g[i]} * g[i];
      const double z = double{linear[i]} + g[i] - (scale(sum) - scale(accumulator[i])) * w[i];
      accumulator[i] = sum;
      linear[i] = z;
      w[i] = std::abs(z) <= options_.l1
                 ? 0
                 : (std::copysign(options_.l1, z) - z) / (scale(sum) + 2 * options_.l2);
    }
  }

  const OptimizerOptions& options_;
  Parameter& parameter_;
  const double step_;
};

template <typename T>
void UpdateAs(const OptimizerOptions& options, Parameter& parameter, const Gradient& gradient,
              int64_t step, ThreadPool* pool) {
  const Updater<T> updater(options, parameter, step);
  const TensorType& type = parameter.value.type();
  const std::span<const T> values = gradient.values.data<T>();
  if (!gradient.rows.present()) {
    const auto update = [&](int64_t begin, int64_t end) {
      updater.Run(begin, values.subspan(begin, end - begin));
    };
    return pool != nullptr ? pool->ParallelRanges(type.elements(), sizeof(T), update)
                           : update(0, type.elements());
  }
  const int64_t length = type.Extent(1, type.rank());
  const std::vector<int64_t> rows = RowIndices(type, gradient.rows).value();
  std::map<int64_t, std::vector<T>> merged;
  for (size_t i = 0; i < rows.size(); ++i) {
    std::vector<T>& sum = merged.try_emplace(rows[i], length).first->second;
    std::ranges::transform(sum, values.subspan(i * length, length), sum.begin(), std::plus());
  }
  for (const auto& [row, sum] : merged) updater.Run(row * length, sum);
  if (options.kind == kLazyAdam || options.kind == kFtrl) return;
  // The other kinds update the unlisted rows too, with a gradient of 0.
  const std::vector<T> zeros(length);
  for (int64_t row = 0; row < type.dim(0); ++row) {
    if (!merged.contains(row)) updater.Run(row * length, zeros);
  }
}

}  // namespace

absl::StatusOr<Optimizer> Optimizer::Create(const OptimizerOptions& options) {
  if (static_cast<size_t>(options.kind) >= OptimizerOptions::kKindNames.size())
    return Invalid("kind is ", static_cast<int>(options.kind), ", which is no optimizer");
  absl::Status status;
  const auto require = [&](std::string_view name, double value, bool holds,
                           std::string_view expected) {
    if (!holds || !std::isfinite(value))
      status.Update(Invalid(name, " is ", value, "; expected ", expected));
  };
  const auto positive = [&](std::string_view name, double value) {
    require(name, value, value > 0, "a finite number above 0");
  };
  const auto not_negative = [&](std::string_view name, double value) {
    require(name, value, value >= 0, "a finite number from 0 on");
  };
  const auto fraction = [&](std::string_view name, double value) {
    require(name, value, value >= 0 && value < 1, "at least 0 and below 1");
  };
  positive("learning_rate", options.learning_rate);
  fraction("momentum", options.momentum);
  fraction("decay", options.decay);
  fraction("beta1", options.beta1);
  fraction("beta2", options.beta2);
  positive("epsilon", options.epsilon);
  not_negative("l1", options.l1);
  not_negative("l2", options.l2);
  require("power", options.power, options.power <= 0, "a finite number up to 0");
  positive("initial_accumulator", options.initial_accumulator);
  if (options.kind == kSgd && options.nesterov)
    require("momentum", options.momentum, options.momentum > 0, "more than 0 with nesterov");
  ABSL_RETURN_IF_ERROR(status);
  return Optimizer(options);
}

std::vector<std::string_view> Optimizer::SlotNames() const {
  if (options_.kind == kSgd) return {"velocity"};
  if (options_.kind == kFtrl) return {"accumulator", "linear"};
  if (options_.kind != kRmsProp) return {"mean", "square"};
  if (options_.centered) return {"square", "velocity", "mean"};
  return {"square", "velocity"};
}

absl::StatusOr<Parameter> Optimizer::NewParameter(const Tensor& value, Allocator* allocator) const {
  if (!value.present()) return Invalid("it has no tensor");
  if (value.dtype() != DType::kFloat32 && value.dtype() != DType::kFloat64)
    return Unsupported("it is ", value.type().ToString(), "; only float and double can be trained");
  Parameter parameter;
  ABSL_ASSIGN_OR_RETURN(parameter.value, value.Clone(allocator));
  for (const std::string_view name : SlotNames()) {
    ABSL_ASSIGN_OR_RETURN(Tensor slot, Tensor::Allocate(value.type(), allocator));
    const double initial = name == "accumulator" ? options_.initial_accumulator : 0;
    if (value.dtype() == DType::kFloat32)
      std::ranges::fill(slot.mutable_data<float>(), static_cast<float>(initial));
    if (value.dtype() == DType::kFloat64) std::ranges::fill(slot.mutable_data<double>(), initial);
    parameter.slots.push_back(std::move(slot));
  }
  return parameter;
}

absl::StatusOr<std::vector<int64_t>> RowIndices(const TensorType& parameter, const Tensor& rows) {
  if (parameter.rank() == 0 || !rows.present() || rows.type().rank() != 1 ||
      !kIndexTypes.contains(rows.dtype()))
    return Invalid("the rows of ", parameter.ToString(), " are ", rows.type().ToString(),
                   "; expected a vector of indices on its first axis");
  std::vector<int64_t> indices = ToInt64s(rows);
  for (int64_t& index : indices) {
    if (index < -parameter.dim(0) || index >= parameter.dim(0))
      return Invalid("row ", index, " is out of range for ", parameter.ToString());
    if (index < 0) index += parameter.dim(0);
  }
  return indices;
}

absl::Status Optimizer::Check(const TensorType& parameter, const Gradient& gradient) {
  if (!gradient.values.present()) return Invalid("the gradient has no values");
  Dims dims = parameter.dims();
  if (gradient.rows.present()) {
    ABSL_RETURN_IF_ERROR(RowIndices(parameter, gradient.rows).status());
    dims[0] = gradient.rows.elements();
  }
  if (gradient.values.dtype() == parameter.dtype() && gradient.values.dims() == dims)
    return absl::OkStatus();
  return Invalid("the gradient is ", gradient.values.type().ToString(), "; expected ",
                 Name(parameter.dtype()), ToString(dims),
                 gradient.rows.present() ? ", a row for each index" : "");
}

void Optimizer::Update(Parameter& parameter, const Gradient& gradient, int64_t step,
                       ThreadPool* pool) const {
  if (parameter.value.type().empty()) return;
  (parameter.value.dtype() == DType::kFloat32
       ? UpdateAs<float>
       : UpdateAs<double>)(options_, parameter, gradient, step, pool);
}

}  // namespace temper
