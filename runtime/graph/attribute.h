#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace temper {

struct Graph;
using Subgraph = std::shared_ptr<const Graph>;
using Strings = std::vector<std::string>;

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, Tensor, Strings, Subgraph>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// In the order of Attribute's alternatives.
enum class AttributeKind : uint8_t {
  kInt,
  kFloat,
  kString,
  kInts,
  kFloats,
  kTensor,
  kStrings,
  kGraph
};

inline AttributeKind KindOf(const Attribute& attribute) {
  return static_cast<AttributeKind>(attribute.index());
}
// As ONNX text spells it.
std::string_view Name(AttributeKind kind);

// Equal exactly when the attributes have the same names, kinds and bits.
std::string Fingerprint(const Attributes& attributes);

}  // namespace temper
