#pragma once

#include "runtime/gpu/element_body.h"

namespace temper {

// How a GPU divides the sums of several outputs, each of `terms` terms. A first launch gives each
// piece of each sum to a team. If there are several pieces, a second launch merges them.
struct TermPieces {
  // What one index of the first launch stands for.
  struct Piece {
    int64_t output;
    int64_t first_term;
    int64_t terms;
  };

  // Neighboring indices belong to neighboring outputs.
  TEMPER_HOST_DEVICE Piece At(int64_t index) const {
    const int64_t output = outputs.TakeRemainder(index), first = index * piece_terms;
    return {output, first, std::min(piece_terms, terms - first)};
  }
  TEMPER_HOST_DEVICE int64_t IndexOf(int64_t output, int64_t piece) const {
    return piece * outputs.value() + output;
  }
  int64_t count() const { return pieces * outputs.value(); }

  Divisor outputs;
  int64_t terms;
  int64_t piece_terms;
  int64_t pieces;  // For each output.
  // The sizes of the teams in the two launches.
  int lanes;
  int merging_lanes;
};

}  // namespace temper
