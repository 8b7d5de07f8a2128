#pragma once

#include "fuzz/generator/graph/graph_editor.h"

namespace temper {

// Draws the settings of cases that are checked against the reference kernels.

// Draws an operator's generator. All with a frequency above 0 are equally likely, so that rare
// operators also run on every device.
const Generator& DrawAnyGenerator(const OperatorCatalog& catalog, Random& random);

// Draws an opset in which ONNX defines `op`, if there is one.
int DrawOpset(Random& random, std::string_view op, int min = kMinOpset);

CaseRuntime DrawRuntime(Random& random);

}  // namespace temper
