#include "repro/case/onnx/versions.h"

#include <onnx/defs/schema.h>

#include <string>

namespace temper {

int OnnxVersionOf(std::string_view op, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(std::string(op), opset);
  return schema == nullptr ? 0 : schema->since_version();
}

}  // namespace temper
