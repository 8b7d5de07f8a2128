#pragma once

#include "runtime/gpu/element_body.h"

// The GPU kernels of the Gather and Scatter operators, which see their data as slices.
namespace temper {

// Takes a table of int64 and the data. The data are [outer, extent] slices, and each row gives
// those that the table lists.
struct PickParams {
  Divisor slice_elements;
  int64_t extent;
  Divisor picks;
};
extern const TypedKernel<PickParams> kPickSlices;  // NOLINT(readability-identifier-naming)

// Takes the data, the SortPicks of the slices to update, and the updates.
struct ScatterParams {
  Divisor slice_elements;
  bool adds;  // Otherwise the last update of a slice replaces it.
};
extern const TypedKernel<ScatterParams> kScatterSlices;  // NOLINT(readability-identifier-naming)

}  // namespace temper
