#pragma once

#include <string>
#include <vector>

#include "fuzz/generator/graph/graph_editor.h"
#include "runtime/session/inputs.h"

namespace temper {

// Every operator that a model may use.
std::vector<std::string> OperatorNames();

// A valid graph around one generated node of `op`, in any opset.
CaseGraph DrawSingleNode(const std::string& op, const Grammar& grammar, Random& random);

// All inputs of the graph, whose shapes it leaves open, with one size made 0 wherever it occurs.
TensorMap WithADimensionEmptied(CaseGraph& drawn, Random& random);

}  // namespace temper
