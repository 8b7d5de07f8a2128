#pragma once

#include <string_view>

#include "runtime/base/status.h"

// Judges the format of a binary model, apart from whether its shapes and types fit together.
namespace temper {

// Runs ONNX's checker on a model with no external data. Unlike CheckWithOnnx, it lets the main
// graph's inputs and outputs leave their types or ranks open, as Temper does.
absl::Status CheckNodesWithOnnx(std::string_view bytes);

// Whether a loader has no reason to call the bytes invalid: ONNX's checker accepts them, they keep
// the rules of ONNX's text that the checker leaves out, they refer to no other file, and they are
// within Temper's limits. In doubt, the answer is no.
bool IsSurelyValidModel(std::string_view bytes);

}  // namespace temper
