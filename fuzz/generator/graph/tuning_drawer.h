#pragma once

#include "kernels/testing/random.h"
#include "repro/case/case.h"

// Draws the tuning of a case's runtimes, and their options that every kind of case may have.
namespace temper {

// Returns the defaults half of the time. Otherwise all fields, or a random subset, have values
// among the sizes of a graph with ten nodes and small tensors.
Tuning DrawTuning(Random& random);

// Returns `runtime` with a drawn tuning and workspace limit. It may also get more threads, among
// which a small tuning then divides small tensors.
CaseRuntime WithDrawnTuning(CaseRuntime runtime, Random& random);

// Raises the sizes of pieces, so that no input of the case falls into more than a dozen. More would
// cost time and show nothing new. A second call changes nothing.
void LimitPieces(Case& c);

}  // namespace temper
