// ONNX's schemas, with shape inference corrected where it is known to be wrong.
#pragma once

#include <onnx/defs/schema.h>

#include <map>
#include <string>

namespace temper {

// docs/architecture.md lists the corrections. Not thread-safe.
class CorrectedSchemas final : public onnx::ISchemaRegistry {
 public:
  // Set `has_untyped_values` if some node of the model has no inference. libonnx may crash on a
  // node that reads such a value, so that node then gets no inference either.
  explicit CorrectedSchemas(bool has_untyped_values) : has_untyped_values_(has_untyped_values) {}

  const onnx::OpSchema* GetSchema(const std::string& op, int opset,
                                  const std::string& domain) const override;

 private:
  const bool has_untyped_values_;
  mutable std::map<const onnx::OpSchema*, onnx::OpSchema> corrected_;
};

}  // namespace temper
