#include "kernels/testing/winograd_bound.h"

#include <algorithm>
#include <array>

#include "kernels/ops/conv/conv.h"
#include "kernels/ops/conv/winograd.h"

namespace temper {
namespace {

using winograd::kFar, winograd::kFar2, winograd::kFar3;
using winograd::kNear, winograd::kNear2, winograd::kNear3;
using winograd::kPatch, winograd::kProducts, winograd::kTaps, winograd::kTile;

template <size_t kRows, size_t kColumns>
using Matrix = std::array<std::array<double, kColumns>, kRows>;
using Products = Matrix<kPatch, kPatch>;

// The absolute values of the three transforms.
constexpr double kProduct = kNear2 * kFar2, kSum = kNear2 + kFar2;
constexpr double kNearScale = 1 / (2.0 * kNear2 * (kFar2 - kNear2));
constexpr double kFarScale = 1 / (2.0 * kFar2 * (kFar2 - kNear2));
constexpr std::array kNearFilter = {kNearScale, kNear* kNearScale, kNear2* kNearScale};
constexpr std::array kFarFilter = {kFarScale, kFar* kFarScale, kFar2* kFarScale};
constexpr Matrix<kPatch, kTaps> kOfFilter = {
    {{1 / kProduct, 0, 0}, kNearFilter, kNearFilter, kFarFilter, kFarFilter, {0, 0, 1}}};
constexpr std::array<double, kPatch> kNearPatch = {0, kNear* kFar2, kFar2, kNear, 1, 0};
constexpr std::array<double, kPatch> kFarPatch = {0, kFar* kNear2, kNear2, kFar, 1, 0};
constexpr Products kOfPatch = {{{kProduct, 0, kSum, 0, 1, 0},
                                kNearPatch,
                                kNearPatch,
                                kFarPatch,
                                kFarPatch,
                                {0, kProduct, 0, kSum, 0, 1}}};
constexpr Matrix<kTile, kPatch> kOfProducts = {{{1, 1, 1, 1, 1, 0},
                                                {0, kNear, kNear, kFar, kFar, 0},
                                                {0, kNear2, kNear2, kFar2, kFar2, 0},
                                                {0, kNear3, kNear3, kFar3, kFar3, 1}}};

// Along each of the two axes, a filter is rounded four times, a patch twice and the products four
// times.
constexpr double kTransformRoundings = 20;
// The most by which the other two transforms enlarge an absolute error of the first.
constexpr double kGrowth = 256;

template <size_t kRows, size_t kSize>
Matrix<kRows, kRows> AlongBothAxes(const Matrix<kRows, kSize>& by, const Matrix<kSize, kSize>& x) {
  Matrix<kRows, kRows> y = {};
  for (size_t i = 0; i < kRows; ++i) {
    std::array<double, kSize> half = {};
    for (size_t k = 0; k < kSize * kSize; ++k)
      half[k % kSize] += by[i][k / kSize] * x[k / kSize][k % kSize];
    for (size_t k = 0; k < kRows * kSize; ++k)
      y[i][k / kSize] += by[k / kSize][k % kSize] * half[k % kSize];
  }
  return y;
}

std::vector<Products> TransformedFilters(const Tensor& weights) {
  const std::vector<double> w = FiniteMagnitudes(weights);
  std::vector<Products> filters;
  for (auto next = w.begin(); next != w.end();) {
    Matrix<kTaps, kTaps> filter;
    for (auto& row : filter) next = std::ranges::copy_n(next, kTaps, row.begin()).in;
    filters.push_back(AlongBothAxes(kOfFilter, filter));
  }
  return filters;
}

// Returns the transformed input patch of the tile whose first output is at `top` and `left`.
Products TransformedPatch(const Window& window, const double* plane, int64_t top, int64_t left) {
  Products patch = {};
  for (int64_t i = 0; i < kProducts; ++i) {
    const int64_t row = window[0].Start(top) + i / kPatch;
    const int64_t column = window[1].Start(left) + i % kPatch;
    if (row >= 0 && row < window[0].input && column >= 0 && column < window[1].input)
      patch[i / kPatch][i % kPatch] = plane[row * window[1].input + column];
  }
  return AlongBothAxes(kOfPatch, patch);
}

Matrix<kTile, kTile> TileOf(std::span<const Products> patches, const Products* filters) {
  Products sums = {};
  for (const Products& patch : patches) {
    for (int64_t i = 0; i < kPatch; ++i) {
      for (int64_t j = 0; j < kPatch; ++j) sums[i][j] += patch[i][j] * (*filters)[i][j];
    }
    ++filters;
  }
  return AlongBothAxes(kOfProducts, sums);
}

}  // namespace

void AddWinogradError(const BoundRequest& request, ErrorBound& bound) {
  const auto& params = request.params<ConvParams>();
  const int64_t inputs = params.inputs_per_group, outputs = params.outputs_per_group;
  const int64_t height = params.window[0].output, width = params.window[1].output;
  const int64_t plane = params.window[0].input * params.window[1].input;
  const int64_t across = winograd::TilesOver(width), tiles = winograd::TilesOver(height) * across;
  const double share = (static_cast<double>(inputs) + kTransformRoundings) / bound.roundings;
  const std::vector<double> x = FiniteMagnitudes(request.inputs[0]);
  const std::vector<Products> filters = TransformedFilters(request.inputs[1]);
  std::vector<Products> patches(inputs);
  for (int64_t index = 0; index < params.batch * tiles; ++index) {
    const int64_t image = index / tiles;
    const int64_t top = index % tiles / across * kTile, left = index % across * kTile;
    for (int64_t c = 0; c < inputs; ++c)
      patches[c] = TransformedPatch(params.window, &x[(image * inputs + c) * plane], top, left);
    for (int64_t o = 0; o < outputs; ++o) {
      const Matrix<kTile, kTile> tile = TileOf(patches, &filters[o * inputs]);
      for (int64_t row = top; row < std::min(top + kTile, height); ++row) {
        for (int64_t column = left; column < std::min(left + kTile, width); ++column) {
          bound.magnitudes[((image * outputs + o) * height + row) * width + column] +=
              share * tile[row - top][column - left];
        }
      }
    }
  }
  bound.underflow_growth = kGrowth;
}

}  // namespace temper
