#pragma once

#include "runtime/gpu/team.h"

// The sums from which the GPU's normalizations take their statistics.
namespace temper {

// Two sums that are made together.
struct SumPair {
  template <typename Term>
  TEMPER_HOST_DEVICE static SumPair Of(const Team& team, int64_t terms, Term term) {
    return team.Fold(terms, SumPair{0, 0}, term, [](SumPair a, SumPair b) {
      return SumPair{a.first + b.first, a.second + b.second};
    });
  }

  double first;
  double second;
};

// Finds a mean and a variance in one pass, from the sums of the distances from one of the elements
// and of their squares. So equal elements have a variance of exactly 0, and a large mean costs no
// precision.
class Moments {
 public:
  TEMPER_HOST_DEVICE explicit Moments(float element)
      : origin_(fabsf(element) < HUGE_VALF ? element : 0) {}

  TEMPER_HOST_DEVICE SumPair TermOf(float element) const {
    const double distance = element - origin_;
    return {distance, distance * distance};
  }
  TEMPER_HOST_DEVICE double Mean(SumPair sums, int64_t count) const {
    return origin_ + sums.first / static_cast<double>(count);
  }
  TEMPER_HOST_DEVICE static double Variance(SumPair sums, int64_t count) {
    const auto n = static_cast<double>(count);
    const double variance = (sums.second - sums.first * (sums.first / n)) / n;
    return variance < 0 ? 0 : variance;
  }

 private:
  double origin_;
};

}  // namespace temper
