// Implements winograd_stages.h. Highway includes this once for each target.
#if defined(TEMPER_KERNELS_OPS_CONV_WINOGRAD_STAGES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TEMPER_KERNELS_OPS_CONV_WINOGRAD_STAGES_INL_H
#undef TEMPER_KERNELS_OPS_CONV_WINOGRAD_STAGES_INL_H
#else
#define TEMPER_KERNELS_OPS_CONV_WINOGRAD_STAGES_INL_H
#endif

#include "kernels/ops/conv/winograd_stages.h"
#include "kernels/ops/conv/winograd_transforms-inl.h"

// A block's matrices are laid out as [vector of channels][tile][lane], so that the multiplication
// finds the rows of a group at fixed distances.
HWY_BEFORE_NAMESPACE();
namespace temper::HWY_NAMESPACE {

using winograd::Block, winograd::Shape, winograd::Weights;
using winograd::kPatch, winograd::kProducts, winograd::kTaps, winograd::kTile;

// Three groups of this many rows, by two vectors, fill the registers.
inline constexpr int64_t kRowGroup = HWY_REGISTERS / 8;
inline constexpr int64_t kPanel = 2 * kLanes;

struct Corner {
  int64_t image, row, column;
};

// Returns the position of a tile's first output.
HWY_INLINE Corner CornerOf(const Shape& s, int64_t tile) {
  const int64_t across = winograd::TilesOver(s.width.output);
  const int64_t down = winograd::TilesOver(s.height.output);
  return {tile / across / down, tile / across % down * kTile, tile % across * kTile};
}

// Returns the input pixel that is `down` and `across` from the start of the window of `output`, or
// null if that lies in the padding.
HWY_INLINE const float* PixelAt(const Shape& s, const float* x, const Corner& output, int64_t down,
                                int64_t across) {
  const int64_t row = output.row - s.height.pad_begin + down;
  const int64_t column = output.column - s.width.pad_begin + across;
  if (row < 0 || row >= s.height.input || column < 0 || column >= s.width.input) return nullptr;
  return x + ((output.image * s.height.input + row) * s.width.input + column) * s.inputs;
}

HWY_INLINE int64_t PanelsOf(const Shape& s) { return (s.outputs + kPanel - 1) / kPanel; }

// `poison` starts as zeros, and becomes NaN in each lane where an `x` is not finite.
HWY_INLINE Floats Tainted(Floats poison, Floats x) { return hn::MulAdd(x, All(0), poison); }
HWY_INLINE bool IsClean(Floats poison) { return hn::AllFalse(kFloats, hn::IsNaN(poison)); }

inline bool PackFilters(const Shape& s, const float* filters, const Weights& weights, int64_t begin,
                        int64_t end) {
  constexpr int64_t kArea = kTaps * kTaps;
  const int64_t step = PanelsOf(s) * s.inputs * kPanel;
  Floats poison = All(0);
  for (int64_t first = begin * kPanel; first < end * kPanel; first += kLanes) {
    HWY_ALIGN float taps[kArea][kLanes] = {}, half[kPatch][kTaps][kLanes];
    for (int64_t c = 0; c < s.inputs; ++c) {
      for (int64_t o = first; o < std::min(first + kLanes, s.outputs); ++o) {
        for (int64_t tap = 0; tap < kArea; ++tap) {
          weights.direct[(o * kArea + tap) * s.inputs + c] = taps[tap][o - first] =
              filters[(o * s.inputs + c) * kArea + tap];
        }
      }
      float* const u =
          weights.transformed + (first / kPanel * s.inputs + c) * kPanel + first % kPanel;
      for (int64_t i = 0; i < kTaps; ++i)
        TransformFilter(taps[i], kTaps * kLanes, half[0][i], kTaps * kLanes);
      for (int64_t i = 0; i < kPatch; ++i)
        TransformFilter(half[i][0], kLanes, u + i * kPatch * step, step);
      for (int64_t i = 0; i < kProducts; ++i)
        poison = Tainted(poison, hn::LoadU(kFloats, u + i * step));
    }
  }
  return IsClean(poison);
}

inline void GatherPatches(const Shape& s, const LaunchArgs& args, const Block& block, int64_t begin,
                          int64_t end) {
  const float* const x = args.inputs[0].data<float>().data();
  const int64_t inputs = s.inputs, row_step = s.width.input * inputs, step = s.patches_step;
  for (int64_t tile = begin; tile < end; ++tile) {
    const Corner corner = CornerOf(s, block.first_tile + tile);
    // The tiles that fill up the last group of rows are all padding.
    const bool is_real = tile < block.tiles;
    const float* const first = is_real ? PixelAt(s, x, corner, 0, 0) : nullptr;
    const bool is_inside =
        first != nullptr && PixelAt(s, x, corner, kPatch - 1, kPatch - 1) != nullptr;
    std::array<const float*, kProducts> pixels = {};
    for (int64_t i = 0; is_real && (!is_inside || inputs % kLanes != 0) && i < kProducts; ++i)
      pixels[i] = PixelAt(s, x, corner, i / kPatch, i % kPatch);
    for (int64_t c = 0; c < inputs; c += kLanes) {
      HWY_ALIGN float patch[kProducts][kLanes], half[kPatch][kPatch][kLanes];
      const bool in_place = is_inside && c + kLanes <= inputs;
      for (int64_t i = 0; !in_place && i < kProducts; ++i) {
        hn::Store(pixels[i] != nullptr ? LoadUpTo(pixels[i] + c, inputs - c) : All(0), kFloats,
                  patch[i]);
      }
      for (int64_t i = 0; i < kPatch; ++i) {
        TransformPatch(in_place ? first + i * inputs + c : patch[i],
                       in_place ? row_step : kPatch * kLanes, half[0][i], kPatch * kLanes);
      }
      float* const v = block.patches + c * s.block_tiles + tile * kLanes;
      for (int64_t i = 0; i < kPatch; ++i)
        TransformPatch(half[i][0], kLanes, v + i * kPatch * step, step);
    }
  }
}

// Multiplies `kRows` transformed patches by one panel of filters. It also prefetches half a panel
// from `ahead` on, since large filters come from main memory.
template <int64_t kRows>
HWY_NOINLINE void MultiplyRows(const Shape& s, const float* v, const float* u, const float* ahead,
                               float* m) {
  const int64_t step = s.block_tiles * kLanes;
  Floats left_sums[kRows], right_sums[kRows];
#pragma clang loop unroll(full)
  for (int64_t row = 0; row < kRows; ++row) left_sums[row] = right_sums[row] = All(0);
  for (int64_t remaining = s.inputs; remaining > 0; remaining -= kLanes, v += step) {
    const float* const end = v + std::min(remaining, kLanes);
    for (const float* lane = v; lane != end; ++lane, u += kPanel, ahead += kLanes) {
      __builtin_prefetch(ahead, 0, 2);
      const Floats left = hn::LoadU(kFloats, u), right = hn::LoadU(kFloats, u + kLanes);
#pragma clang loop unroll(full)
      for (int64_t row = 0; row < kRows; ++row) {
        const Floats factor = All(lane[row * kLanes]);
        left_sums[row] = hn::MulAdd(factor, left, left_sums[row]);
        right_sums[row] = hn::MulAdd(factor, right, right_sums[row]);
      }
    }
  }
#pragma clang loop unroll(full)
  for (int64_t row = 0; row < kRows; ++row) {
    hn::StoreU(left_sums[row], kFloats, m + row * kLanes);
    hn::StoreU(right_sums[row], kFloats, m + step + row * kLanes);
  }
}

inline void MultiplyBlock(const Shape& s, const Weights& weights, const Block& block, int64_t begin,
                          int64_t end) {
  constexpr std::array kByGroups = {MultiplyRows<kRowGroup>, MultiplyRows<2 * kRowGroup>,
                                    MultiplyRows<3 * kRowGroup>};
  const int64_t panels = PanelsOf(s), panel_floats = s.inputs * kPanel;
  const int64_t groups = (block.tiles + kRowGroup - 1) / kRowGroup;
  for (int64_t product = begin; product < end; ++product) {
    const float* const v = block.patches + product * s.patches_step;
    for (int64_t panel = 0; panel < panels; ++panel) {
      const float* const u = weights.transformed + (product * panels + panel) * panel_floats;
      const float* const next = product + 1 < end || panel + 1 < panels ? u + panel_floats : u;
      float* const m = block.products + product * s.products_step + panel * kPanel * s.block_tiles;
      for (int64_t done = 0, count = 0; done < groups; done += count) {
        // Four groups are split as 2 + 2, since one group alone cannot keep the multipliers busy.
        count = groups - done == 4 ? 2 : std::min<int64_t>(groups - done, 3);
        const int64_t offset = done * kRowGroup * kLanes;
        kByGroups[count - 1](s, v + offset, u, next + (done > 0 ? panel_floats / 2 : 0),
                             m + offset);
      }
    }
  }
}

// The bias and the addends that are added to a node's sums of products, and the output.
struct Ending {
  explicit Ending(const LaunchArgs& args, const Shape& s)
      : bias(s.has_bias ? args.inputs[2].data<float>().data() : nullptr),
        y(args.outputs[0].mutable_data<float>().data()) {
    for (const Tensor& addend : args.inputs.last(s.addends))
      addends.push_back(addend.data<float>().data());
  }

  const float* bias;
  absl::InlinedVector<const float*, 2> addends;
  float* y;
};

// Computes one output by the plain definition of a convolution. The transforms would spread an
// infinity, a NaN or a huge input's rounding errors over a whole tile, and may overflow where this
// does not.
inline void ComputeDirectly(const Shape& s, const float* x, const Weights& weights,
                            const Ending& ending, const Corner& at, int64_t channel) {
  Floats sums = All(0);
  for (int64_t tap = 0; tap < kTaps * kTaps; ++tap) {
    const float* const pixel = PixelAt(s, x, at, tap / kTaps, tap % kTaps);
    const float* const filter = weights.direct + (channel * kTaps * kTaps + tap) * s.inputs;
    for (int64_t c = 0; pixel != nullptr && c < s.inputs; c += kLanes)
      sums =
          hn::MulAdd(LoadUpTo(pixel + c, s.inputs - c), LoadUpTo(filter + c, s.inputs - c), sums);
  }
  const int64_t offset =
      ((at.image * s.height.output + at.row) * s.width.output + at.column) * s.outputs + channel;
  float sum = hn::ReduceSum(kFloats, sums) + (ending.bias != nullptr ? ending.bias[channel] : 0);
  for (const float* addend : ending.addends) sum += addend[offset];
  ending.y[offset] = std::min(std::max(sum, s.low), s.high);
}

// Returns a bit for each of a tile's `pixels` whose results are so much smaller than another
// pixel's that they may be lost in its rounding errors. `sizes` has each pixel's largest absolute
// results.
HWY_INLINE uint32_t DwarfedPixels(const float (&sizes)[kTile * kTile][kLanes], int64_t pixels) {
  constexpr float kMostRatio = 128;
  Floats largest = All(0);
  for (int64_t i = 0; i < pixels; ++i) largest = hn::Max(largest, hn::Load(kFloats, sizes[i]));
  const Floats least = hn::MaxOfLanes(kFloats, largest) * All(1 / kMostRatio);
  uint32_t dwarfed = 0;
  for (int64_t i = 0; i < pixels; ++i)
    dwarfed |= uint32_t{hn::AllTrue(kFloats, hn::Load(kFloats, sizes[i]) < least)} << i;
  return dwarfed;
}

inline void ScatterTiles(const Shape& s, const LaunchArgs& args, const Weights& weights,
                         const Block& block, int64_t begin, int64_t end) {
  const Ending ending(args, s);
  const std::span<const float* const> addends = ending.addends;
  float* const y = ending.y;
  const int64_t outputs = s.outputs, row_step = s.width.output * outputs, step = s.products_step;
  const Floats low = All(s.low), high = All(s.high);
  for (int64_t tile = begin; tile < end; ++tile) {
    const Corner corner = CornerOf(s, block.first_tile + tile);
    const int64_t rows = std::min(kTile, s.height.output - corner.row);
    const int64_t columns = std::min(kTile, s.width.output - corner.column);
    const int64_t first =
        (corner.image * s.height.output + corner.row) * row_step + corner.column * outputs;
    Floats poison = All(0);
    HWY_ALIGN float sizes[kTile * kTile][kLanes] = {};
    for (int64_t c = 0; c < outputs; c += kLanes) {
      HWY_ALIGN float half[kTile][kPatch][kLanes], sums[kTile][kLanes];
      const float* const m = block.products + c * s.block_tiles + tile * kLanes;
      for (int64_t i = 0; i < kPatch; ++i)
        TransformProducts(m + i * step, kPatch * step, half[0][i], kPatch * kLanes);
      const Floats bias = ending.bias != nullptr ? LoadUpTo(ending.bias + c, outputs - c) : All(0);
      for (int64_t row = 0; row < rows; ++row) {
        TransformProducts(half[row][0], kLanes, sums[0], kLanes);
        Floats row_poison = All(0);
        for (int64_t column = 0; column < columns; ++column) {
          const int64_t offset = first + row * row_step + column * outputs + c;
          Floats sum = hn::Load(kFloats, sums[column]) + bias;
          float* const size = sizes[row * columns + column];
          hn::Store(hn::Max(hn::Load(kFloats, size), hn::Abs(sum)), kFloats, size);
          for (const float* addend : addends) sum = sum + LoadUpTo(addend + offset, outputs - c);
          row_poison = Tainted(row_poison, sum);
          StoreUpTo(hn::Min(hn::Max(sum, low), high), y + offset, outputs - c);
        }
        poison = poison + row_poison;
      }
    }
    const uint32_t again = IsClean(poison) ? DwarfedPixels(sizes, rows * columns) : ~uint32_t{0};
    for (int64_t i = 0; again != 0 && i < rows * columns; ++i) {
      for (int64_t channel = 0; (again >> i & 1) != 0 && channel < outputs; ++channel) {
        ComputeDirectly(s, args.inputs[0].data<float>().data(), weights, ending,
                        {corner.image, corner.row + i / columns, corner.column + i % columns},
                        channel);
      }
    }
  }
}

inline winograd::Stages WinogradStages() {
  return {kLanes, kPanel, kRowGroup, PackFilters, GatherPatches, MultiplyBlock, ScatterTiles};
}

}  // namespace temper::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
