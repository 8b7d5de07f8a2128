// ONNX's schemas, with shape inference corrected where it is known to be wrong.
#pragma once

#include <onnx/defs/schema.h>

#include <map>
#include <string>

namespace temper {

// docs/architecture.md lists the corrections. Not thread-safe.
class CorrectedSchemas final : public onnx::ISchemaRegistry {
 public:
  const onnx::OpSchema* GetSchema(const std::string& op, int opset,
                                  const std::string& domain) const override;

 private:
  mutable std::map<const onnx::OpSchema*, onnx::OpSchema> corrected_;
};

}  // namespace temper
