#pragma once

#include <cstdint>

namespace temper {

// Returns number `index` of the random stream `key`, by SplitMix64. Checkpoints depend on these
// numbers, so they must never change.
constexpr uint64_t Mix(uint64_t key, uint64_t index) {
  uint64_t z = key + (index + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

}  // namespace temper
