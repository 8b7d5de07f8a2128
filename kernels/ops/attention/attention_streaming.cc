#include <algorithm>

#include "kernels/backends/highway/target.h"
#include "kernels/common/block_sizes.h"
#include "kernels/ops/attention/attention.h"
#include "runtime/base/status.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/attention/attention_streaming.cc"
#include "hwy/foreach_target.h"

#include "kernels/ops/attention/attention_scores-inl.h"

// Attention for a decoder's few queries. It reads each key and value once, where it lies. It goes
// through all heads for a block of keys, so that it reads memory in order whether the heads or the
// keys are the outer axis.
HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {
namespace {

// A row is one query of one head. It has these three parts in the scratch memory.
struct RowScratch {
  static int64_t Floats(const AttentionParams& p) {
    return PaddedTo(p.depth, kLanes) + PaddedTo(p.keys, kLanes) + PaddedTo(p.width, kLanes);
  }

  RowScratch(const AttentionParams& p, const LaunchArgs& args, int64_t row)
      : query(reinterpret_cast<float*>(args.scratch.data()) + row * Floats(p)),
        scores(query + PaddedTo(p.depth, kLanes)),
        result(scores + PaddedTo(p.keys, kLanes)) {}

  float* query;
  float* scores;
  float* result;
};

int64_t FloatsOfRow(const AttentionParams& p) { return RowScratch::Floats(p); }

// Multiplies the query with kKeys keys at once, so that their sums overlap in time.
template <int64_t kKeys>
HWY_INLINE void ScoreKeys(const AttentionParams& p, const float* query, const float* keys,
                          float* scores) {
  Floats sums[kKeys];
  for (Floats& sum : sums) sum = All(0);
  for (int64_t i = 0; i < p.depth; i += kLanes) {
    const Floats factor = LoadUpTo(query + i, p.depth - i);
#pragma clang loop unroll(full)
    for (int64_t key = 0; key < kKeys; ++key)
      sums[key] =
          hn::MulAdd(factor, LoadUpTo(keys + key * p.k.column_stride + i, p.depth - i), sums[key]);
  }
#pragma clang loop unroll(full)
  for (int64_t key = 0; key < kKeys; ++key) scores[key] = hn::ReduceSum(kFloats, sums[key]);
}

void ScoreBlock(const AttentionParams& p, const float* keys, int64_t begin, int64_t end,
                const RowScratch& row) {
  for (; begin + 4 <= end; begin += 4)
    ScoreKeys<4>(p, row.query, keys + begin * p.k.column_stride, row.scores + begin);
  for (; begin < end; ++begin)
    ScoreKeys<1>(p, row.query, keys + begin * p.k.column_stride, row.scores + begin);
}

// Adds the weighted values of a block to kVectors vectors of the result, from `column` on. Only the
// last vector may be partial.
template <int64_t kVectors>
HWY_INLINE void WeighColumns(const AttentionParams& p, const float* values, int64_t begin,
                             int64_t end, int64_t column, const RowScratch& row) {
  Floats sums[kVectors];
  for (Floats& sum : sums) sum = All(0);
  for (int64_t key = begin; key < end; ++key) {
    const float* const value = values + key * p.v.row_stride + column;
    const Floats weight = All(row.scores[key]);
#pragma clang loop unroll(full)
    for (int64_t i = 0; i < kVectors; ++i) {
      const int64_t count = kVectors == 1 ? p.width - column : kLanes;
      sums[i] = hn::MulAdd(weight, LoadUpTo(value + i * kLanes, count), sums[i]);
    }
  }
#pragma clang loop unroll(full)
  for (int64_t i = 0; i < kVectors; ++i) {
    float* const total = row.result + column + i * kLanes;
    hn::StoreU(begin == 0 ? sums[i] : sums[i] + hn::LoadU(kFloats, total), kFloats, total);
  }
}

void WeighBlock(const AttentionParams& p, const float* values, int64_t begin, int64_t end,
                const RowScratch& row) {
  int64_t column = 0;
  for (; column + 4 * kLanes <= p.width; column += 4 * kLanes)
    WeighColumns<4>(p, values, begin, end, column, row);
  for (; column < p.width; column += kLanes) WeighColumns<1>(p, values, begin, end, column, row);
}

// Computes the rows from `begin` to `end`.
void AttendRows(const AttentionParams& p, const LaunchArgs& args, int64_t begin, int64_t end,
                const Tuning& tuning) {
  const auto place_of = [&](int64_t row) {
    return QueryPlace{row / p.queries / p.heads, row / p.queries % p.heads, row % p.queries};
  };
  const auto for_blocks = [&](size_t input, const AttentionParams::Matrices& layout, auto* take) {
    const float* const first = args.inputs[input].data<float>().data();
    for (int64_t key = 0; key < p.keys; key += tuning.attention_block_keys) {
      for (int64_t row = begin; row < end; ++row) {
        const QueryPlace place = place_of(row);
        take(p, first + layout.First(place.item, place.head / p.group), key,
             std::min(key + tuning.attention_block_keys, p.keys), RowScratch(p, args, row));
      }
    }
  };
  for (int64_t row = begin; row < end; ++row) {
    const RowScratch scratch(p, args, row);
    CopyQuery(p, args, place_of(row), scratch.query);
    std::fill(scratch.scores + p.keys, scratch.result, 0);
  }
  for_blocks(1, p.k, ScoreBlock);
  for (int64_t row = begin; row < end; ++row)
    WeighKeys(p, args, place_of(row), RowScratch(p, args, row).scores, tuning);
  for_blocks(2, p.v, WeighBlock);
  for (int64_t row = begin; row < end; ++row)
    StoreResult(p, args, place_of(row), RowScratch(p, args, row).result);
}

}  // namespace
}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace temper {
namespace {

KernelOr PrepareStreaming(const KernelRequest& request) {
  if (request.output().dtype() != DType::kFloat32) return Unsupported("the type is not fp32");
  const auto& p = request.params<AttentionParams>();
  const Tuning& tuning = request.tuning;
  if (p.group * p.queries >= tuning.attention_packing_queries && p.queries > 1)
    return Unsupported("there are enough queries to pay for packing the keys");
  if ((p.depth > 1 && p.k.row_stride != 1) || (p.width > 1 && p.v.column_stride != 1))
    return Unsupported("the elements of a key or a value are not contiguous");
  const int64_t block = std::min(tuning.attention_block_keys, p.keys);
  if (std::max(p.depth, block + (p.keys - 1) / block) > tuning.longest_sum_of_products)
    return Unsupported("a sum is too long for fp32");
  const int64_t rows = p.batch * p.heads * p.queries;
  const auto launch = [p, tuning, rows,
                       attend = TEMPER_VECTOR_CODE(AttendRows)](const LaunchArgs& args) {
    args.pool.ParallelRanges(
        rows, p.keys * (p.depth + p.width) * int64_t{sizeof(float)},
        [&](int64_t begin, int64_t end) { attend(p, args, begin, end, tuning); });
    return absl::OkStatus();
  };
  return SimpleKernel(launch,
                      {.scratch_bytes = rows * TEMPER_VECTOR_CODE(FloatsOfRow)(p) * sizeof(float)});
}

}  // namespace

void RegisterAttentionStreaming(Registry& registry) {
  registry.AddKernel({kAttentionOp, "streaming", KernelTier::kTuned, PrepareStreaming});
}

}  // namespace temper
#endif
