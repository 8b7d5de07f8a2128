#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "runtime/tensor/tensor.h"

// The choice of an optimizer and its hyperparameters, for a Trainer or a ParameterStore:
//
//   OptimizerOptions adam = {.kind = OptimizerOptions::Kind::kAdam, .learning_rate = 3e-4};
//
// docs/training.md has the formula of each kind.
namespace temper {

// Every number must be finite and within the range given here, even one that the kind ignores.
// Otherwise Trainer::Create and ParameterStore::Create fail with InvalidArgument, and name it.
struct OptimizerOptions {
  enum class Kind : uint8_t {
    kSgd,       // Stochastic gradient descent, with optional momentum.
    kRmsProp,   // Divides the gradient by the root of its running mean square.
    kAdam,      // Also keeps a running mean of the gradient, and corrects the bias of both.
    kLazyAdam,  // Adam that leaves alone the rows which a sparse gradient does not list.
    kFtrl,      // Follow the regularized leader. It leaves unlisted rows alone too.
  };
  // The kinds' names in checkpoints and on the command line, in the order of Kind.
  static constexpr std::array<std::string_view, 5> kKindNames = {"sgd", "rmsprop", "adam",
                                                                 "lazy-adam", "ftrl"};

  // The name of `kind`, or "?" if it is no enumerator.
  std::string_view name() const;
  // Whether `kind` reads the member that has the name `setting`, such as "momentum".
  bool Uses(std::string_view setting) const;

  bool operator==(const OptimizerOptions&) const = default;

  Kind kind = Kind::kSgd;
  // All kinds: the size of an update. Above 0.
  double learning_rate = 0.001;
  // SGD and RMSProp: the share of the velocity that a training step keeps. At least 0, below 1.
  double momentum = 0;
  // SGD and both Adams: use Nesterov's momentum. SGD then needs a `momentum` above 0.
  bool nesterov = false;
  // RMSProp: the share of its running means that a training step keeps. At least 0, below 1.
  double decay = 0.9;
  // RMSProp: divide by the gradient's standard deviation, not by its root mean square.
  bool centered = false;
  // Both Adams: the shares of the running mean, and of the running mean square, that a training
  // step keeps. At least 0, below 1.
  double beta1 = 0.9;
  double beta2 = 0.999;
  // RMSProp and both Adams: keeps the divisor away from 0. Above 0.
  double epsilon = 1e-8;
  // FTRL: the strengths of L1 and L2 regularization. At least 0.
  double l1 = 0;
  double l2 = 0;
  // FTRL: the power of the accumulated squares by which the learning rate falls. At most 0.
  double power = -0.5;
  // FTRL: the value from which the squares accumulate. Above 0.
  double initial_accumulator = 0.1;
};

// The numeric members by name, for programs that read them from a file or from flags.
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

// The gradient of one weight, dense or sparse.
struct Gradient {
  // Has the weight's element type. If `rows` is absent, it has the weight's shape too. Otherwise
  // its first axis has one entry for each of `rows`.
  Tensor values;
  // A vector of int32 or int64 indices on the weight's first axis. A negative index counts from the
  // end. Rows that are not listed have a gradient of 0, and those listed twice are added up.
  Tensor rows;
};

}  // namespace temper
