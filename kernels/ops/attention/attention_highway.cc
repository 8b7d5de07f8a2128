#include <algorithm>
#include <array>

#include "kernels/backends/highway/target.h"
#include "kernels/common/block_sizes.h"
#include "kernels/ops/attention/attention.h"
#include "runtime/base/status.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/attention/attention_highway.cc"
#include "hwy/foreach_target.h"

#include "kernels/ops/attention/attention_scores-inl.h"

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
      if (count == kPanel && layout.column_stride == 1) {
        std::copy_n(source, kPanel, panels);
        continue;
      }
      for (int64_t i = 0; i < count; ++i) panels[i] = source[i * layout.column_stride];
      std::fill(panels + count, panels + kPanel, 0);
    }
  }
}

using Rows = std::array<const float*, kTileRows>;
using Tile = Floats[kTileRows][2];

// Multiplies the rows of `a` by one panel, summing the terms from `begin` to `end`.
HWY_INLINE void MultiplyPanel(const Rows& a, const float* panel, int64_t begin, int64_t end,
                              Tile& sums) {
  for (auto& row : sums) row[0] = row[1] = All(0);
  for (int64_t k = begin; k < end; ++k) {
    const Floats left = hn::LoadU(kFloats, panel + k * kPanel);
    const Floats right = hn::LoadU(kFloats, panel + k * kPanel + kLanes);
#pragma clang loop unroll(full)
    for (int64_t row = 0; row < kTileRows; ++row) {
      const Floats factor = All(a[row][k]);
      sums[row][0] = hn::MulAdd(factor, left, sums[row][0]);
      sums[row][1] = hn::MulAdd(factor, right, sums[row][1]);
    }
  }
}

// As MultiplyPanel, for all `depth` terms of a long sum. The blocks are added in double.
HWY_NOINLINE void MultiplyPanelInBlocks(const Rows& a, const float* panel, int64_t depth,
                                        int64_t block, float* y, int64_t row_step) {
  WideFloats totals[2 * kTileRows];
  for (int64_t k = 0; k < depth; k += block) {
    Tile sums;
    MultiplyPanel(a, panel, k, std::min(k + block, depth), sums);
    for (int64_t i = 0; i < 2 * kTileRows; ++i)
      totals[i] = totals[i] + WideFloats(sums[i / 2][i % 2]);
  }
  for (int64_t i = 0; i < 2 * kTileRows; ++i)
    hn::StoreU(totals[i].Narrowed(), kFloats, y + i / 2 * row_step + i % 2 * kLanes);
}

// Multiplies the rows of `a` by packed `panels`. The rows of `y` are `Padded(columns)` long.
void Multiply(const Rows& a, const float* panels, int64_t depth, int64_t columns, float* y,
              const Tuning& tuning) {
  for (int64_t first = 0; first < columns; first += kPanel, panels += depth * kPanel) {
    if (depth > tuning.longest_sum_of_products) {
      const int64_t block = std::min(tuning.products_per_block, tuning.longest_sum_of_products);
      MultiplyPanelInBlocks(a, panels, depth, block, y + first, Padded(columns));
      continue;
    }
    Tile sums;
    MultiplyPanel(a, panels, 0, depth, sums);
#pragma clang loop unroll(full)
    for (int64_t row = 0; row < kTileRows; ++row) {
      hn::StoreU(sums[row][0], kFloats, y + row * Padded(columns) + first);
      hn::StoreU(sums[row][1], kFloats, y + row * Padded(columns) + first + kLanes);
    }
  }
}

int64_t ScratchFloats(const AttentionParams& p) {
  return (p.depth + kTileRows) * Padded(p.keys) + (p.keys + kTileRows) * Padded(p.width) +
         kTileRows * Padded(p.depth);
}

// Computes the heads from `begin` to `end`, which are numbered through the whole batch.
void AttendHeads(const AttentionParams& p, const LaunchArgs& args, int64_t begin, int64_t end,
                 float* scratch, const Tuning& tuning) {
  float* const keys = scratch;
  float* const scores = keys + p.depth * Padded(p.keys);
  float* const values = scores + kTileRows * Padded(p.keys);
  float* const tile = values + p.keys * Padded(p.width);
  float* const scaled = tile + kTileRows * Padded(p.width);
  for (int64_t index = begin; index < end; ++index) {
    const int64_t item = index / p.heads, head = index % p.heads;
    if (index == begin || head % p.group == 0) {
      Pack(&args.inputs[1].data<float>()[p.k.First(item, head / p.group)], p.k, p.depth, p.keys,
           keys);
      Pack(&args.inputs[2].data<float>()[p.v.First(item, head / p.group)], p.v, p.keys, p.width,
           values);
    }
    for (int64_t first = 0; first < p.queries; first += kTileRows) {
      // If the last tile is short, it repeats its last row.
      const int64_t rows = std::min(kTileRows, p.queries - first);
      Rows queries, weights;
      for (int64_t row = 0; row < kTileRows; ++row) {
        queries[row] = scaled + std::min(row, rows - 1) * Padded(p.depth);
        weights[row] = scores + std::min(row, rows - 1) * Padded(p.keys);
        if (row < rows)
          CopyQuery(p, args, {item, head, first + row}, scaled + row * Padded(p.depth));
      }
      Multiply(queries, keys, p.depth, p.keys, scores, tuning);
      for (int64_t row = 0; row < rows; ++row)
        WeighKeys(p, args, {item, head, first + row}, scores + row * Padded(p.keys), tuning);
      Multiply(weights, values, p.keys, p.width, tile, tuning);
      for (int64_t row = 0; row < rows; ++row)
        StoreResult(p, args, {item, head, first + row}, tile + row * Padded(p.width));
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
  if (request.output().dtype() != DType::kFloat32) return Unsupported("the type is not fp32");
  const auto& params = request.params<AttentionParams>();
  const int64_t heads = params.batch * params.heads;
  const auto parts = static_cast<int>(std::min<int64_t>(request.pool.threads(), heads));
  const int64_t floats = TEMPER_VECTOR_CODE(ScratchFloats)(params);
  const auto launch = [=, tuning = request.tuning,
                       attend = TEMPER_VECTOR_CODE(AttendHeads)](const LaunchArgs& args) {
    args.pool.ParallelFor(parts, [&](int part) {
      float* const scratch = reinterpret_cast<float*>(args.scratch.data()) + part * floats;
      attend(params, args, heads * part / parts, heads * (part + 1) / parts, scratch, tuning);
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
