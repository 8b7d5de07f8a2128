#pragma once

#include <array>

#include "runtime/graph/builder.h"

namespace temper {

// Returns a chain of operators on four floats, which neither Temper nor ONNX Runtime fuses or
// folds. The graph's input is "v0".
inline Graph TinyChain(int nodes) {
  const DeclaredType type{DType::kFloat32, {{{.size = 4}}}};
  GraphBuilder builder(/*opset=*/21);
  builder.AddInput("v0", type)
      .AddConstant("c", Tensor::From<float>({4}, {0.5, 0.6, 0.7, 0.8}).value());
  for (int i = 0; i < nodes; ++i) {
    constexpr std::array kOps = {"Add", "Relu", "Mul", "Sub"};
    std::vector<std::string> inputs = {absl::StrCat("v", i), "c"};
    if (i % 4 == 1) inputs.pop_back();
    builder.AddNode(kOps[i % 4], inputs, {absl::StrCat("v", i + 1)});
  }
  return builder.AddOutput(absl::StrCat("v", nodes), type).Build();
}

}  // namespace temper
