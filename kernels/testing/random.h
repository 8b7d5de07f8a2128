#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>

namespace temper {

// A seeded source of random numbers, which gives the same sequence on every machine. One thread may
// use an object at a time. Stored cases depend on `Bits` and `Unit`, so those two never change.
class Random {
 public:
  explicit Random(uint64_t seed) : seed_(seed) {}

  // Returns 64 random bits.
  uint64_t Bits();
  // Returns a number in [0, 1).
  double Unit() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }
  // Returns an integer from `low` to `high`, both included. `low` must not be above `high`.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(Bits() % static_cast<uint64_t>(high - low + 1));
  }
  // Returns an index below `size`, which must not be 0.
  int Index(size_t size) { return static_cast<int>(Bits() % size); }
  // Returns true one time in `n`, which must be positive.
  bool OneIn(int n) { return Bits() % n == 0; }

  // Returns a reference to an element of `choices`, which must not be empty.
  template <typename Range>
  auto& Pick(Range& choices) {
    return std::data(choices)[Index(std::size(choices))];
  }
  // Returns one of `choices`. List a choice twice to make it twice as likely.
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
