#include "runtime/onnx/functions.h"

// The operators that ONNX defines as functions of other operators, such as Attention and the
// losses.
namespace temper {

void RegisterFunctions(Registry& registry) { registry.SetFunctions(OnnxFunctions()); }

}  // namespace temper
