#pragma once

#include <cmath>
#include <cstdint>

namespace temper {

// Returns the mean of `element(0)` to `element(count - 1)`, or NaN if `count` is 0. A second pass
// adds what the first lost to rounding, so that the mean of equal values is exactly that value.
template <typename Element>
double MeanOf(int64_t count, const Element& element) {
  double sum = 0, lost = 0;
  for (int64_t i = 0; i < count; ++i) sum += element(i);
  const double mean = sum / static_cast<double>(count);
  for (int64_t i = 0; i < count; ++i) lost += element(i) - mean;
  return std::isfinite(lost) ? mean + lost / static_cast<double>(count) : mean;
}

}  // namespace temper
