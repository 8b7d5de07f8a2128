#pragma once

#include <string>
#include <vector>

#include "fuzz/generator/graph_editor.h"

namespace temper {

// Every operator that a model may use.
std::vector<std::string> OperatorNames();

// A valid graph around one generated node of `op`, in any opset.
CaseGraph DrawSingleNode(const std::string& op, const Grammar& grammar, Random& random);

}  // namespace temper
