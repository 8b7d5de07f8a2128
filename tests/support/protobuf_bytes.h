#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

// Protobuf's wire format, for models that neither ONNX's text nor our writer can spell. Tests
// cannot use protobuf's classes, whose layout differs under TSan. Fields are joined by
// concatenation, and a second copy of a message field is merged into the first.
namespace temper {

inline std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

inline std::string IntField(int number, int64_t value) {
  return Varint(uint64_t{8} * number) + Varint(value);
}

// A string or a message.
inline std::string BytesField(int number, std::string_view bytes) {
  return absl::StrCat(Varint(uint64_t{8} * number + 2), Varint(bytes.size()), bytes);
}

// Fields of onnx.proto.
inline constexpr int kModelGraph = 7;
inline constexpr int kGraphNode = 1;
inline constexpr int kNodeOutput = 2;
inline constexpr int kNodeOpType = 4;
inline constexpr int kNodeAttribute = 5;
inline constexpr int kAttributeName = 1;
inline constexpr int kAttributeType = 20;

}  // namespace temper
