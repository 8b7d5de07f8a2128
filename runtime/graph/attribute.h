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

// The attributes of nodes, as plain values. Write an integer as an int64_t, not an int:
//
//   Attributes attributes = {{"axis", int64_t{1}}, {"alpha", 0.5F}, {"pads", Dims{1, 1}}};
namespace temper {

struct Graph;
using Subgraph = std::shared_ptr<const Graph>;
using Strings = std::vector<std::string>;

// Compiling refuses an attribute of the wrong kind, a default-constructed tensor and a null
// subgraph.
using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, Tensor, Strings, Subgraph>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

// The kinds of attribute, in the order of the alternatives of Attribute.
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
// Returns the name in ONNX's text syntax, such as "ints", or "?" for a value outside the enum.
std::string_view Name(AttributeKind kind);

// Returns a key for caches, which is equal exactly when the attributes have the same names, kinds
// and bits. It is binary, and may change in any release.
std::string Fingerprint(const Attributes& attributes);

}  // namespace temper
