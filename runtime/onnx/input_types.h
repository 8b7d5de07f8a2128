#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace temper {

// Returns what ONNX's specification calls the type of each of the first `count` inputs of `op`: a
// variable such as "T", which inputs of one type share, or a fixed type such as "tensor(float)". A
// name is empty for an input that is tied to no other, and for one that the specification lacks.
std::vector<std::string> InputTypeNames(const std::string& op, int opset, size_t count);

}  // namespace temper
