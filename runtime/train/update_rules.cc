#include "runtime/train/update_rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "runtime/base/status.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/on_host.h"

namespace temper {
namespace {

using enum OptimizerOptions::Kind;

// Applies the rule to as many elements as `gradient` has.
template <UpdateRule kRule, typename T>
void UpdateRange(const UpdateFormulas<T> formulas, std::span<const T> gradient, T* __restrict w,
                 T* __restrict first, T* __restrict second, T* __restrict third) {
  for (size_t i = 0; i < gradient.size(); ++i) {
    if constexpr (kRule == UpdateRule::kSgd) formulas.Sgd(gradient[i], w[i], first[i]);
    if constexpr (kRule == UpdateRule::kRmsProp)
      formulas.RmsProp(gradient[i], w[i], first[i], second[i],
                       formulas.centered ? &third[i] : nullptr);
    if constexpr (kRule == UpdateRule::kAdam) formulas.Adam(gradient[i], w[i], first[i], second[i]);
    if constexpr (kRule == UpdateRule::kFtrl) formulas.Ftrl(gradient[i], w[i], first[i], second[i]);
  }
}

// Applies one training step's update to a weight with elements of type T.
template <typename T>
class Updater {
 public:
  Updater(const OptimizerOptions& options, Parameter& parameter, int64_t step)
      : formulas_(FormulasOf<T>(options, step)), parameter_(parameter) {}

  // Updates as many elements as `gradient` has, from the element `first` on.
  void Run(int64_t first, std::span<const T> gradient) const {
    std::array<T*, 3> slots = {};
    for (size_t i = 0; i < parameter_.slots.size(); ++i)
      slots[i] = parameter_.slots[i].mutable_data<T>().data() + first;
    // The list is in the order of UpdateRule.
    const auto update =
        std::array{UpdateRange<UpdateRule::kSgd, T>, UpdateRange<UpdateRule::kRmsProp, T>,
                   UpdateRange<UpdateRule::kAdam, T>,
                   UpdateRange<UpdateRule::kFtrl, T>}[static_cast<size_t>(formulas_.rule)];
    update(formulas_, gradient, parameter_.value.mutable_data<T>().data() + first, slots[0],
           slots[1], slots[2]);
  }

 private:
  const UpdateFormulas<T> formulas_;
  Parameter& parameter_;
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
  if (IsLazy(options)) return;
  // The other kinds update the unlisted rows too, with a gradient of 0.
  const std::vector<T> zeros(length);
  for (int64_t row = 0; row < type.dim(0); ++row) {
    if (!merged.contains(row)) updater.Run(row * length, zeros);
  }
}

}  // namespace

template <typename T>
UpdateFormulas<T> FormulasOf(const OptimizerOptions& options, int64_t step) {
  // The list is in the order of OptimizerOptions::Kind.
  const UpdateRule rule =
      std::array{UpdateRule::kSgd, UpdateRule::kRmsProp, UpdateRule::kAdam, UpdateRule::kAdam,
                 UpdateRule::kFtrl}[static_cast<size_t>(options.kind)];
  const auto unbiased = [&](double beta) { return 1 - std::pow(beta, static_cast<double>(step)); };
  const bool is_adam = rule == UpdateRule::kAdam;
  const double square_decay = is_adam ? options.beta2 : options.decay;
  return {.rule = rule,
          .nesterov = options.nesterov,
          .centered = options.centered,
          .rate = static_cast<T>(options.learning_rate / (is_adam ? unbiased(options.beta1) : 1)),
          .momentum = static_cast<T>(is_adam ? options.beta1 : options.momentum),
          .mean_gain = static_cast<T>(1 - options.beta1),
          .decay = static_cast<T>(square_decay),
          .gain = static_cast<T>(1 - square_decay),
          .unbias = static_cast<T>(1 / unbiased(options.beta2)),
          .epsilon = static_cast<T>(options.epsilon),
          .ftrl = {options.learning_rate, options.power, options.l1, options.l2}};
}
template UpdateFormulas<float> FormulasOf(const OptimizerOptions& options, int64_t step);

bool IsLazy(const OptimizerOptions& options) {
  return options.kind == kLazyAdam || options.kind == kFtrl;
}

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
  ABSL_RETURN_IF_ERROR(RequireOnHost(rows, "the list of rows"));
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
