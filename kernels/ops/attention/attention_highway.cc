#include <cmath>

#include "kernels/backends/highway/target.h"
#include "kernels/common/block_sizes.h"
#include "kernels/ops/attention/attention.h"
#include "runtime/base/status.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/attention/attention_highway.cc"
#include "hwy/foreach_target.h"

#include "kernels/backends/highway/floats-inl.h"

// A few queries at a time go through both matrix products, so that their scores never leave the
// cache.
HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

// Fixed: a tile of this many rows by two vectors fills AVX2's registers.
constexpr int64_t kTileRows = 6;
constexpr int64_t kPanel = 2 * kLanes;

int64_t Padded(int64_t columns) { return PaddedTo(columns, kPanel); }

// Copies a matrix into panels of kPanel columns, one after another. The last is padded with zeros.
void Pack(const float* from, const AttentionParams::Matrices& layout, int64_t rows, int64_t columns,
          float* panels) {
  for (int64_t first = 0; first < columns; first += kPanel) {
    const int64_t count = std::min(kPanel, columns - first);
    for (int64_t row = 0; row < rows; ++row, panels += kPanel) {
      const float* const source = from + row * layout.row_stride + first * layout.column_stride;
      for (int64_t i = 0; i < count; ++i) panels[i] = source[i * layout.column_stride];
      std::fill(panels + count, panels + kPanel, 0);
    }
  }
}

using Rows = std::array<const float*, kTileRows>;
using Tile = Floats[kTileRows][2];

// Multiplies the rows of `a` by one panel, summing the terms from `begin` to `end`.
HWY_INLINE void MultiplyPanel(const Rows& a, int64_t step, const float* panel, int64_t begin,
                              int64_t end, Tile& sums) {
  for (auto& row : sums) row[0] = row[1] = All(0);
  for (int64_t k = begin; k < end; ++k) {
    const Floats left = hn::LoadU(kFloats, panel + k * kPanel);
    const Floats right = hn::LoadU(kFloats, panel + k * kPanel + kLanes);
#pragma clang loop unroll(full)
    for (int64_t row = 0; row < kTileRows; ++row) {
      const Floats factor = All(a[row][k * step]);
      sums[row][0] = hn::MulAdd(factor, left, sums[row][0]);
      sums[row][1] = hn::MulAdd(factor, right, sums[row][1]);
    }
  }
}

// As MultiplyPanel, for all `depth` terms of a long sum. The blocks are added in double.
HWY_NOINLINE void MultiplyPanelInBlocks(const Rows& a, int64_t step, const float* panel,
                                        int64_t depth, int64_t block, float* y, int64_t row_step) {
  WideFloats totals[2 * kTileRows];
  for (int64_t k = 0; k < depth; k += block) {
    Tile sums;
    MultiplyPanel(a, step, panel, k, std::min(k + block, depth), sums);
    for (int64_t i = 0; i < 2 * kTileRows; ++i)
      totals[i] = totals[i] + WideFloats(sums[i / 2][i % 2]);
  }
  for (int64_t i = 0; i < 2 * kTileRows; ++i)
    hn::StoreU(totals[i].Narrowed(), kFloats, y + i / 2 * row_step + i % 2 * kLanes);
}

// Multiplies the rows of `a` by packed `panels`. The rows of `y` are `Padded(columns)` long.
void Multiply(const Rows& a, int64_t step, const float* panels, int64_t depth, int64_t columns,
              float* y, const Tuning& tuning) {
  for (int64_t first = 0; first < columns; first += kPanel, panels += depth * kPanel) {
    if (depth > tuning.longest_sum_of_products) {
      const int64_t block = std::min(tuning.products_per_block, tuning.longest_sum_of_products);
      MultiplyPanelInBlocks(a, step, panels, depth, block, y + first, Padded(columns));
      continue;
    }
    Tile sums;
    MultiplyPanel(a, step, panels, 0, depth, sums);
#pragma clang loop unroll(full)
    for (int64_t row = 0; row < kTileRows; ++row) {
      hn::StoreU(sums[row][0], kFloats, y + row * Padded(columns) + first);
      hn::StoreU(sums[row][1], kFloats, y + row * Padded(columns) + first + kLanes);
    }
  }
}

// Scales and masks one padded row of scores, and replaces it by its softmax. `mask` may be null.
void Softmax(const AttentionParams& p, const float* mask, float* scores, const Tuning& tuning) {
  const Floats nothing = All(-std::numeric_limits<float>::infinity());
  Floats largest = nothing;
  for (int64_t i = 0; i < p.keys; i += kLanes) {
    Floats x = hn::LoadU(kFloats, scores + i) * All(p.scale);
    if (mask != nullptr)
      x = x + (p.mask.column_stride == 0 ? All(*mask) : LoadUpTo(mask + i, p.keys - i));
    if (p.keys - i < kLanes) x = hn::IfThenElse(hn::FirstN(kFloats, p.keys - i), x, nothing);
    largest = hn::Max(largest, x);
    hn::StoreU(x, kFloats, scores + i);
  }
  largest = hn::MaxOfLanes(kFloats, largest);
  WideFloats sum;
  const int64_t terms = PaddedTo(tuning.longest_sum, kLanes);
  for (int64_t first = 0; first < p.keys; first += terms) {
    Floats block = All(0);
    for (int64_t i = first; i < std::min(first + terms, p.keys); i += kLanes) {
      const Floats weight = SoftmaxWeight(hn::LoadU(kFloats, scores + i) - largest);
      block = block + weight;
      hn::StoreU(weight, kFloats, scores + i);
    }
    sum = sum + WideFloats(block);
  }
  const Floats inverse = All(static_cast<float>(1 / sum.Total()));
  for (int64_t i = 0; i < p.keys; i += kLanes)
    hn::StoreU(hn::LoadU(kFloats, scores + i) * inverse, kFloats, scores + i);
}

int64_t ScratchFloats(const AttentionParams& p) {
  return (p.depth + kTileRows) * Padded(p.keys) + (p.keys + kTileRows) * Padded(p.width);
}

void AttendHead(const AttentionParams& p, const LaunchArgs& args, int64_t batch, int64_t head,
                float* scratch, const Tuning& tuning) {
  const auto input = [&](size_t index, const AttentionParams::Matrices& layout) {
    return index < args.inputs.size()
               ? args.inputs[index].data<float>().data() + layout.First(batch, head)
               : nullptr;
  };
  const float* const q = input(0, p.q);
  const float* const mask = input(3, p.mask);
  float* const y = args.outputs[0].mutable_data<float>().data() + p.y.First(batch, head);
  float* const keys = scratch;
  float* const scores = keys + p.depth * Padded(p.keys);
  float* const values = scores + kTileRows * Padded(p.keys);
  float* const tile = values + p.keys * Padded(p.width);
  Pack(input(1, p.k), p.k, p.depth, p.keys, keys);
  Pack(input(2, p.v), p.v, p.keys, p.width, values);
  for (int64_t first = 0; first < p.queries; first += kTileRows) {
    // If the last tile is short, it repeats its last row.
    const int64_t rows = std::min(kTileRows, p.queries - first);
    Rows queries, weights;
    for (int64_t row = 0; row < kTileRows; ++row) {
      queries[row] = q + (first + std::min(row, rows - 1)) * p.q.row_stride;
      weights[row] = scores + std::min(row, rows - 1) * Padded(p.keys);
    }
    Multiply(queries, p.q.column_stride, keys, p.depth, p.keys, scores, tuning);
    for (int64_t row = 0; row < rows; ++row)
      Softmax(p, mask != nullptr ? mask + (first + row) * p.mask.row_stride : nullptr,
              scores + row * Padded(p.keys), tuning);
    Multiply(weights, 1, values, p.keys, p.width, tile, tuning);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < p.width; ++i)
        y[(first + row) * p.y.row_stride + i * p.y.column_stride] = tile[row * Padded(p.width) + i];
    }
  }
}

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {
namespace {

KernelOr PrepareAttention(const KernelRequest& request) {
  const auto& params = request.params<AttentionParams>();
  const int64_t heads = params.batch * params.heads;
  const auto parts = static_cast<int>(std::min<int64_t>(request.pool.threads(), heads));
  const int64_t floats = TEMPER_VECTOR_CODE(ScratchFloats)(params);
  const auto launch = [=, tuning = request.tuning,
                       attend = TEMPER_VECTOR_CODE(AttendHead)](const LaunchArgs& args) {
    args.pool.ParallelFor(parts, [&](int part) {
      float* const scratch = reinterpret_cast<float*>(args.scratch.data()) + part * floats;
      for (int64_t i = heads * part / parts; i < heads * (part + 1) / parts; ++i)
        attend(params, args, i / params.heads, i % params.heads, scratch, tuning);
    });
    return absl::OkStatus();
  };
  return SimpleKernel(launch, {.scratch_bytes = parts * floats * sizeof(float)});
}

}  // namespace

void RegisterAttentionHighway(Registry& registry) {
  AddHighwayKernel(registry, kAttentionOp, PrepareAttention);
}

}  // namespace temper
#endif
