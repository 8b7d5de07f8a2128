#pragma once

#include "runtime/gpu/element_body.h"

// How each optimizer updates one element, on the host and on a GPU. docs/training.md has the
// formulas. nvcc compiles this file too.
namespace temper {

enum class UpdateRule : uint8_t { kSgd, kRmsProp, kAdam, kFtrl };

// The numbers of one training step. Each method takes the gradient `g`, and changes the weight `w`
// and the optimizer's slots.
template <typename T>
struct UpdateFormulas {
  TEMPER_HOST_DEVICE void Sgd(T g, T& w, T& velocity) const {
    velocity = momentum * velocity + g;
    w -= rate * (nesterov ? g + momentum * velocity : velocity);
  }

  // `mean` is null unless the rule is centered.
  TEMPER_HOST_DEVICE void RmsProp(T g, T& w, T& square, T& velocity, T* mean) const {
    T spread = square = decay * square + gain * g * g;
    if (mean != nullptr) {
      *mean = decay * *mean + gain * g;
      spread = std::max<T>(spread - *mean * *mean, 0);  // Rounding may make it negative.
    }
    velocity = momentum * velocity + rate * g / Root(spread + epsilon);
    w -= velocity;
  }

  TEMPER_HOST_DEVICE void Adam(T g, T& w, T& mean, T& square) const {
    mean = momentum * mean + mean_gain * g;
    square = decay * square + gain * g * g;
    w -= rate * (nesterov ? momentum * mean + mean_gain * g : mean) /
         (Root(square * unbias) + epsilon);
  }

  // FTRL computes in double, since it subtracts powers that are nearly equal.
  TEMPER_HOST_DEVICE void Ftrl(T g, T& w, T& accumulator, T& linear) const {
    const auto scale = [&](double sum) { return pow(sum, -ftrl.power) / ftrl.rate; };
    const double sum = accumulator + double{g} * g;
    const double z = double{linear} + g - (scale(sum) - scale(accumulator)) * w;
    accumulator = sum;
    linear = z;
    w = fabs(z) <= ftrl.l1 ? 0 : (copysign(ftrl.l1, z) - z) / (scale(sum) + 2 * ftrl.l2);
  }

  TEMPER_HOST_DEVICE static T Root(T x) {
#ifdef __CUDACC__
    return sqrt(x);
#else
    return __builtin_elementwise_sqrt(x);  // It sets no errno, so a loop can use vectors.
#endif
  }

  UpdateRule rule;
  bool nesterov;
  bool centered;
  T rate;      // For Adam, with the correction of its mean's bias.
  T momentum;  // The share of the velocity, or of Adam's mean, that a step keeps.
  T mean_gain;
  T decay;  // The share of the mean square that a step keeps.
  T gain;
  T unbias;  // Corrects Adam's mean square.
  T epsilon;
  struct {
    double rate, power, l1, l2;
  } ftrl;
};

}  // namespace temper
