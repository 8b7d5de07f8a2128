#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// For cases that are checked against the reference kernels.

// Evenly among those in use, so that the rare ones meet every device too.
const Generator& DrawFeatured(const Grammar& grammar, Random& random);

// One that has `op`, if ONNX knows it.
int DrawOpset(Random& random, std::string_view op, int min = kMinOpset);

CaseRuntime DrawRuntime(Random& random);

}  // namespace temper
