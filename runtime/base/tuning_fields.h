#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/base/limits.h"
#include "runtime/base/status.h"
#include "runtime/base/tuning.h"

// The table of Tuning's fields. Validation, case files, the fuzzers and the minimizer all walk it,
// so a new field needs only its row here.
namespace temper {

struct TuningField {
  // What a field counts.
  enum class Unit : uint8_t {
    kCount,       // Nodes, blocks, tiles or the entries of a cache.
    kRatio,       // A factor or a percentage.
    kElements,    // Elements, channels or the terms of a sum.
    kBytes,       // Bytes that are only compared, or that size one thing.
    kPieceTerms,  // The terms of each piece of a sum, so that a small value makes many pieces.
    kPieceBytes,  // The same for the bytes of a tensor.
  };
  // What a field can change besides time and memory.
  enum class Effect : uint8_t {
    kNone,      // Results keep every bit.
    kRounding,  // Results may differ in their last bits.
    kFallback,  // So may they here, and a small value keeps tuned code from running at all.
  };

  std::string_view name;
  int64_t Tuning::* member;
  Unit unit;
  Effect effect;
  int64_t min = 0;
  // Far above any useful value, and so far below the end of int64_t that arithmetic is safe.
  int64_t max = int64_t{1} << 40;
};

inline constexpr auto kTuningFields = [] {
  using enum TuningField::Unit;
  using enum TuningField::Effect;
#define TEMPER_FIELD(name) #name, &Tuning::name
  return std::to_array<TuningField>({
      {TEMPER_FIELD(plan_cache_bytes), kBytes, kNone},
      {TEMPER_FIELD(trainer_plans), kCount, kNone},
      {TEMPER_FIELD(eager_operators), kCount, kNone},
      {TEMPER_FIELD(cudnn_algorithms), kCount, kNone},
      {TEMPER_FIELD(checkpoint_locks), kCount, kNone, 1},
      {TEMPER_FIELD(first_fold_elements), kElements, kRounding, 2 * kMaxRank},
      {TEMPER_FIELD(second_fold_elements), kElements, kRounding},
      {TEMPER_FIELD(epilogue_addends), kCount, kFallback, 0, Tuning().epilogue_addends},
      {TEMPER_FIELD(arena_span_nodes), kCount, kNone},
      {TEMPER_FIELD(arena_neighbors), kCount, kNone},
      {TEMPER_FIELD(repack_percent), kRatio, kNone, 0, 100},
      {TEMPER_FIELD(parallel_arena_percent), kRatio, kNone, 0, 100},
      {TEMPER_FIELD(small_arena_bytes), kBytes, kNone},
      {TEMPER_FIELD(chunk_growth_percent), kRatio, kNone, 0, 100},
      {TEMPER_FIELD(min_chunk_bytes), kBytes, kNone},
      {TEMPER_FIELD(max_chunk_bytes), kBytes, kNone},
      {TEMPER_FIELD(chunks_per_budget), kRatio, kNone, 1},
      {TEMPER_FIELD(idle_chunk_factor), kRatio, kNone, 1, 8},
      {TEMPER_FIELD(reserve_factor), kRatio, kNone, 1, 8},
      {TEMPER_FIELD(slack_bytes), kBytes, kNone},
      {TEMPER_FIELD(quarantine_bytes), kBytes, kNone},
      {TEMPER_FIELD(state_growth_percent), kRatio, kNone, 0, 100},
      {TEMPER_FIELD(transfer_piece_bytes), kPieceBytes, kNone, 1},
      {TEMPER_FIELD(staged_bytes), kBytes, kNone},
      {TEMPER_FIELD(retired_bytes), kBytes, kNone},
      {TEMPER_FIELD(retired_blocks), kCount, kNone},
      {TEMPER_FIELD(gpu_terms_per_thread), kElements, kRounding, 1},
      {TEMPER_FIELD(gpu_piece_terms), kElements, kRounding, 1},
      {TEMPER_FIELD(gpu_attention_bytes), kBytes, kRounding},
      {TEMPER_FIELD(gpu_resize_positions), kElements, kFallback},
      {TEMPER_FIELD(bytes_per_task), kBytes, kRounding, 1},
      {TEMPER_FIELD(channel_sum_elements), kElements, kRounding, 1},
      {TEMPER_FIELD(pool_slice_channels), kCount, kRounding, 1},
      {TEMPER_FIELD(tiny_elements), kElements, kRounding},
      {TEMPER_FIELD(packed_min_columns), kCount, kRounding, 1},
      {TEMPER_FIELD(packed_block_rows), kCount, kNone, 1},
      {TEMPER_FIELD(packed_block_terms), kElements, kNone, 1},
      {TEMPER_FIELD(attention_packing_queries), kCount, kRounding},
      {TEMPER_FIELD(attention_block_keys), kCount, kRounding, 1},
      {TEMPER_FIELD(longest_sum), kElements, kRounding, 1, Tuning().longest_sum},
      {TEMPER_FIELD(longest_sum_of_products), kPieceTerms, kRounding, 1,
       Tuning().longest_sum_of_products},
      {TEMPER_FIELD(products_per_block), kPieceTerms, kRounding, 1, Tuning().products_per_block},
      {TEMPER_FIELD(longest_blocks), kRatio, kRounding, 1, Tuning().longest_blocks},
      {TEMPER_FIELD(winograd_min_inputs), kCount, kRounding, 1},
      {TEMPER_FIELD(winograd_min_pixels), kCount, kRounding, 1},
      {TEMPER_FIELD(winograd_min_saving), kRatio, kRounding, 0, 4},
      {TEMPER_FIELD(winograd_cached_bytes), kBytes, kRounding},
      {TEMPER_FIELD(winograd_own_tiles), kCount, kRounding, 1},
      {TEMPER_FIELD(winograd_shared_tiles), kCount, kRounding, 1},
      {TEMPER_FIELD(onednn_scratch_factor), kRatio, kFallback, 0, 1024},
      {TEMPER_FIELD(onednn_scratch_bytes), kBytes, kFallback},
      {TEMPER_FIELD(cudnn_staging_factor), kRatio, kFallback, 0, 1024},
  });
#undef TEMPER_FIELD
}();
static_assert(
    [] {
      for (size_t i = 0; i < kTuningFields.size(); ++i) {
        for (size_t j = 0; j < i; ++j) {
          if (kTuningFields[i].member == kTuningFields[j].member) return false;
        }
      }
      return sizeof(Tuning) == kTuningFields.size() * sizeof(int64_t);
    }(),
    "each field of Tuning needs one row in kTuningFields");

// Fails with InvalidArgument, which names the field, if a value is out of its range.
absl::Status CheckTuning(const Tuning& tuning);

// Returns `percent`, from 0 to 100, of `bytes`. It rounds down, and cannot overflow.
constexpr size_t PercentOf(size_t bytes, int64_t percent) {
  return bytes / 100 * percent + bytes % 100 * percent / 100;
}

}  // namespace temper
