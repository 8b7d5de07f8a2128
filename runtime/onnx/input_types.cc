#include "runtime/onnx/input_types.h"

#include <algorithm>

#include "onnx/defs/schema.h"

namespace temper {

std::vector<std::string> InputTypeNames(const std::string& op, int opset, size_t count) {
  std::vector<std::string> names(count);
  const onnx::OpSchema* const schema = onnx::OpSchemaRegistry::Schema(op, opset);
  if (schema == nullptr || schema->inputs().empty()) return names;
  const size_t last = schema->inputs().size() - 1;
  for (size_t i = 0; i < count; ++i) {
    const onnx::OpSchema::FormalParameter& input = schema->inputs()[std::min(i, last)];
    if (input.GetOption() == onnx::OpSchema::Variadic ? input.GetIsHomogeneous() : i <= last)
      names[i] = input.GetTypeStr();
  }
  return names;
}

}  // namespace temper
