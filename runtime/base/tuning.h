#pragma once

#include <compare>
#include <cstdint>

// Every size at which a runtime changes how it works. The defaults suit real models, and few
// programs need others. Tests shrink them, so that a small graph takes the paths of a large one:
//
//   Runtime::Create(BuiltinRegistry(), {.tuning = {.arena_span_nodes = 3, .longest_sum = 4}});
//
// The fields and their defaults may change in any release. Each is at least 0 unless its comment
// gives a range, and a value out of range is refused with InvalidArgument. Every value in range
// gives correct results, but those for folding and for kernels can change the last bits.
namespace temper {

struct Tuning {
  auto operator<=>(const Tuning&) const = default;

  // Caches.

  // The most bytes of plans that the sessions, trainers and eager operators of a runtime keep
  // together, without the weights that those plans share.
  int64_t plan_cache_bytes = 256 << 20;
  // How many shapes of a batch keep their plans in a trainer.
  int64_t trainer_plans = 16;
  // How many prepared operators eager mode keeps, unless EagerOptions::max_operators is set.
  int64_t eager_operators = 256;
  // For how many convolutions a GPU keeps cuDNN's plan.
  int64_t cudnn_algorithms = 256;
  // How many checkpoint files a trainer keeps locked. Each takes a file descriptor. At least 1.
  int64_t checkpoint_locks = 32;

  // Folding and fusing.

  // The most elements of a result that the first and the second round of constant folding compute.
  // The first is at least 24, to cover any list that decides a shape. A third round folds the rest.
  int64_t first_fold_elements = 64;
  int64_t second_fold_elements = 1 << 16;
  // How many additions may be fused onto a convolution or a matrix product. At most 2, which
  // allows for a bias and a residual.
  int64_t epilogue_addends = 2;

  // The memory planner.

  // A value comes from the pool, and not from the arena, if it is live while more than this many
  // nodes may run, or together with more than this many others. That keeps planning linear.
  int64_t arena_span_nodes = 512;
  int64_t arena_neighbors = 1024;
  // The planner tries a second order if its first arena exceeds the lower bound by more than this.
  // At most 100.
  int64_t repack_percent = 2;
  // Branches run one by one if running them at once needs a larger arena, which is also above this
  // share of the budget. At most 100.
  int64_t parallel_arena_percent = 25;
  // Parallel branches take their blocks from the pool if their arena would exceed one serial arena
  // for each thread by more than this.
  int64_t small_arena_bytes = 64 << 10;

  // The pool.

  // Small requests share a chunk. A new chunk has `chunk_growth_percent` (at most 100) of the
  // pool's size, but at least `min_chunk_bytes`. It has no more than `max_chunk_bytes`, and is
  // small enough for the budget to hold `chunks_per_budget` (at least 1) of them.
  int64_t chunk_growth_percent = 25;
  int64_t min_chunk_bytes = 64 << 10;
  int64_t max_chunk_bytes = 2 << 20;
  int64_t chunks_per_budget = 16;
  // A request leaves an idle chunk alone if that is more than this many times as large as a new
  // chunk would be. From 1 to 8.
  int64_t idle_chunk_factor = 4;
  // The pool keeps idle chunks while it holds no more than `reserve_factor` (from 1 to 8) times its
  // peak, plus `slack_bytes`.
  int64_t reserve_factor = 2;
  int64_t slack_bytes = 1 << 20;
  // Under ASan, a freed block is not reused until this many bytes of others have been freed.
  int64_t quarantine_bytes = 1 << 20;

  // A session's state that has outgrown its memory moves to a block that is this much larger than
  // it needs. At most 100.
  int64_t state_growth_percent = 50;

  // The GPU.

  // Copies pass through pinned memory in pieces of this size, so that a large weight pins little.
  // At least 1.
  int64_t transfer_piece_bytes = 4 << 20;
  // How much pinned memory may be in use by copies. Beyond that, the host waits for the oldest.
  int64_t staged_bytes = 64 << 20;
  // How much freed memory may still have queued work. Beyond either, the host waits for the work on
  // the oldest blocks.
  int64_t retired_bytes = int64_t{2} << 30;
  int64_t retired_blocks = 4096;
  // A sum or a row is divided among threads that get about this many terms each. At least 1.
  int64_t gpu_terms_per_thread = 8;
  // A longer reduction is made in pieces of this many terms for each thread. At least 1.
  int64_t gpu_piece_terms = 32;
  // Attention holds at most about this many bytes of scores, or else those of one row.
  int64_t gpu_attention_bytes = 256 << 20;
  // A Resize whose resized axes have more input and output positions than this runs on the CPU.
  int64_t gpu_resize_positions = 1 << 20;

  // How kernels divide their work.

  // A loop is divided among threads only into parts of at least this size. At least 1.
  int64_t bytes_per_task = 16 << 10;
  // The same for a sum over all axes but the channels. At least 1.
  int64_t channel_sum_elements = 4096;
  // A pooling with too few pixels gives each thread slices of this many channels. The default is
  // one cache line, so that two threads seldom write to the same line. At least 1.
  int64_t pool_slice_channels = 16;
  // Activations and arithmetic on up to this many elements run as plain loops.
  int64_t tiny_elements = 64;

  // Products with a packed matrix.

  // A narrower matrix is left to oneDNN, since padding its rows would multiply its size. At
  // least 1.
  int64_t packed_min_columns = 16;
  // The rows of the left matrix, and the terms, that pass through the cache together. At least 1.
  int64_t packed_block_rows = 192;
  int64_t packed_block_terms = 512;

  // Attention with fewer queries for each head of keys reads the keys and values where they lie.
  // With more, packing them pays.
  int64_t attention_packing_queries = 9;
  // Without packing, this many keys serve all heads before the next ones are read. At least 1.
  int64_t attention_block_keys = 32;

  // Long sums. The error bounds rest on these, so each is from 1 to its default.

  // No term of an ordinary sum passes through more fp32 additions than this.
  int64_t longest_sum = 256;
  // The same limit for matrix products and convolutions.
  int64_t longest_sum_of_products = 8192;
  // The usual length of the blocks of a longer sum of products on the CPU. Each block costs time,
  // so a sum that fits `longest_blocks` of the longest kind gets those instead.
  int64_t products_per_block = 2048;
  int64_t longest_blocks = 4;

  // Winograd convolution.

  // With fewer input channels, the transforms cost more than they save. With fewer pixels, the same
  // is true of reading the transformed filters, which are four times as large. Each is at least 1.
  int64_t winograd_min_inputs = 8;
  int64_t winograd_min_pixels = 80;
  // The direct method must need at least this many times as many products. At most 4.
  int64_t winograd_min_saving = 2;
  // Filters up to this size stay in a core's cache, so each thread takes small blocks of its own.
  // Larger ones are read once for a large block, which the threads share.
  int64_t winograd_cached_bytes = 640 << 10;
  // The tiles in those two kinds of block. Each is at least 1.
  int64_t winograd_own_tiles = 12;
  int64_t winograd_shared_tiles = 72;

  // Scratch memory of the vendors' libraries. A node that needs more runs on another kernel.

  // For each thread, oneDNN may take `onednn_scratch_factor` (at most 1,024) times the bytes of the
  // node's operands, plus `onednn_scratch_bytes`.
  int64_t onednn_scratch_factor = 64;
  int64_t onednn_scratch_bytes = 16 << 20;
  // A padded copy of an input for cuDNN may be this many times as large as the operands. At most
  // 1,024.
  int64_t cudnn_staging_factor = 16;
};

}  // namespace temper
