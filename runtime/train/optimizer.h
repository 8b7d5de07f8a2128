#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "runtime/base/thread_pool.h"
#include "runtime/tensor/tensor.h"

namespace temper {

// docs/training.md has the formulas. A kind ignores the settings that it has no use for.
struct OptimizerOptions {
  bool operator==(const OptimizerOptions&) const = default;

  enum class Kind : uint8_t { kSgd, kRmsProp, kAdam, kLazyAdam, kFtrl };
  static constexpr std::array<std::string_view, 5> kKindNames = {"sgd", "rmsprop", "adam",
                                                                 "lazy-adam", "ftrl"};
  std::string_view name() const { return kKindNames.at(static_cast<size_t>(kind)); }

  Kind kind = Kind::kSgd;
  double learning_rate = 0.001;
  double momentum = 0;    // SGD and RMSProp.
  bool nesterov = false;  // SGD and the Adams.
  double decay = 0.9;     // RMSProp.
  bool centered = false;  // RMSProp.
  double beta1 = 0.9;     // The Adams.
  double beta2 = 0.999;
  double epsilon = 1e-8;  // RMSProp and the Adams.
  double l1 = 0;          // These four are FTRL's.
  double l2 = 0;
  double power = -0.5;
  double initial_accumulator = 0.1;
};

// For files and flags.
inline constexpr auto kOptimizerNumbers =
    std::to_array<std::pair<std::string_view, double OptimizerOptions::*>>(
        {{"learning_rate", &OptimizerOptions::learning_rate},
         {"momentum", &OptimizerOptions::momentum},
         {"decay", &OptimizerOptions::decay},
         {"beta1", &OptimizerOptions::beta1},
         {"beta2", &OptimizerOptions::beta2},
         {"epsilon", &OptimizerOptions::epsilon},
         {"l1", &OptimizerOptions::l1},
         {"l2", &OptimizerOptions::l2},
         {"power", &OptimizerOptions::power},
         {"initial_accumulator", &OptimizerOptions::initial_accumulator}});

// Of one parameter. With `rows`, a vector of indices on its first axis, `values` has one row for
// each. The others are zero, and repeated ones add up.
struct Gradient {
  Tensor values;
  Tensor rows;
};

struct Parameter {
  Tensor value;
  std::vector<Tensor> slots;  // The optimiser's state, each in the value's type.
};

// Immutable, and so thread-safe.
class Optimizer {
 public:
  static absl::StatusOr<Optimizer> Create(const OptimizerOptions& options);

  const OptimizerOptions& options() const { return options_; }
  std::vector<std::string_view> SlotNames() const;

  // Copies the value, which must be float or double.
  absl::StatusOr<Parameter> NewParameter(const Tensor& value, Allocator* allocator) const;

  static absl::Status Check(const TensorType& parameter, const Gradient& gradient);

  // In place, for a gradient that has passed Check. `step` counts from 1.
  void Update(Parameter& parameter, const Gradient& gradient, int64_t step,
              ThreadPool* pool = nullptr) const;

 private:
  explicit Optimizer(const OptimizerOptions& options) : options_(options) {}

  OptimizerOptions options_;
};

// The indices in `rows` for a parameter of this type, with negative ones counted from the end.
absl::StatusOr<std::vector<int64_t>> RowIndices(const TensorType& parameter, const Tensor& rows);

}  // namespace temper
