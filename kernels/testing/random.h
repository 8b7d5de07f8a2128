#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

#include "runtime/base/mix.h"

namespace temper {

// Stored cases depend on `Bits` and `Unit`, so those two never change.
class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}

  uint64_t Bits() { return Mix(seed_, drawn_++); }
  // In [0, 1).
  double Unit() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }
  // Both ends included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(Bits() % static_cast<uint64_t>(high - low + 1));
  }
  int Index(size_t size) { return static_cast<int>(Bits() % size); }
  bool OneIn(int n) { return Bits() % n == 0; }

  template <typename Range>
  auto& Pick(Range& choices) {
    return std::data(choices)[Index(std::size(choices))];
  }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return Pick(choices);
  }
  template <typename Range>
  void Shuffle(Range& range) {
    for (size_t size = std::size(range); size > 1; --size)
      std::swap(range[size - 1], range[Index(size)]);
  }

 private:
  uint64_t seed_;
  uint64_t drawn_ = 0;
};

}  // namespace temper
