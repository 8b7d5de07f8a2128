#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// Winograd's F(4, 3) computes four outputs of a filter with three taps from six products. Nested
// over two axes, a tile of 4x4 outputs takes 36 products instead of 144.
//
// For example, a 3x3 convolution with an 8x8 output has four tiles. Each tile reads a patch of 6x6
// inputs. The patch and the filter are each transformed to 6x6 values, which are multiplied element
// by element and summed over the input channels. A third transform turns those 36 sums into the
// tile.
//
// The transforms evaluate polynomials at 0, ±kNear, ±kFar and infinity. These points give several
// times less rounding error than the usual ±1 and ±2, and their powers are still exact in fp32.
namespace temper::winograd {

inline constexpr std::string_view kKernelName = "winograd";

inline constexpr int64_t kTaps = 3;  // Fixed: by the transforms.
inline constexpr int64_t kTile = 4;  // Fixed: by the transforms.
// The side of the input patch that a tile reads.
inline constexpr int64_t kPatch = kTile + kTaps - 1;
inline constexpr int64_t kProducts = kPatch * kPatch;

inline constexpr float kNear = 0.625F, kNear2 = kNear * kNear, kNear3 = kNear2 * kNear;
inline constexpr float kFar = 1.5F, kFar2 = kFar * kFar, kFar3 = kFar2 * kFar;

constexpr int64_t TilesOver(int64_t outputs) { return (outputs + kTile - 1) / kTile; }

}  // namespace temper::winograd
