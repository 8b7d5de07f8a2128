#include "runtime/tensor/dtype.h"

#include <algorithm>
#include <cfloat>

#include "absl/strings/str_cat.h"

#include "runtime/base/enum_names.h"
#include "runtime/tensor/compact.h"

namespace temper {

size_t SizeOf(DType dtype) {
  if (dtype == DType::kString) return sizeof(uint64_t);
  return VisitDType(dtype, [](auto zero) { return sizeof(zero); });
}

std::string_view Name(DType dtype) {
  if (dtype == DType::kString) return "string";
  // In the order of kAllDTypes. ONNX's spellings differ from the enumerators' names.
  constexpr auto kNames = std::to_array<std::string_view>(
      {"float", "float16", "bfloat16", "double", "int8", "int16", "int32", "int64", "uint8",
       "uint16", "uint32", "uint64", "bool"});
  static_assert(kNames.size() == kAllDTypes.size());
  static_assert(kNames.size() + kCompactDTypes.size() + 1 == magic_enum::enum_count<DType>());
  if (const CompactFormat* const format = FindCompactFormat(dtype)) return format->name;
  const size_t index = std::ranges::find(kAllDTypes, dtype) - kAllDTypes.begin();
  return index < kNames.size() ? kNames[index] : "?";
}

std::optional<DType> DTypeFromName(std::string_view name) {
  for (const DType dtype : magic_enum::enum_values<DType>()) {
    if (Name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> DTypeFromOnnx(int64_t number) {
  for (const DType dtype : magic_enum::enum_values<DType>()) {
    if (static_cast<int64_t>(dtype) == number) return dtype;
  }
  return std::nullopt;
}

std::string DTypeSet::ToString() const {
  std::string text;
  for (const DType dtype : kAllDTypes) {
    if (contains(dtype)) absl::StrAppend(&text, text.empty() ? "" : ", ", Name(dtype));
  }
  for (const DType dtype : kCompactDTypes) {
    if (contains(dtype)) absl::StrAppend(&text, text.empty() ? "" : ", ", Name(dtype));
  }
  if (contains(DType::kString)) absl::StrAppend(&text, text.empty() ? "" : ", ", "string");
  return text;
}

FloatFormat FormatOf(DType dtype) {
  if (!IsFloat(dtype)) return {};
  if (dtype == DType::kFloat16) return {0x1p-10, 0x1p-24, 0x1p-14, 0x1.ffcp15};
  if (dtype == DType::kBFloat16) return {0x1p-7, 0x1p-133, 0x1p-126, 0x1.fep127};
  if (dtype == DType::kFloat32) return {FLT_EPSILON, FLT_TRUE_MIN, FLT_MIN, FLT_MAX};
  return {DBL_EPSILON, DBL_TRUE_MIN, DBL_MIN, DBL_MAX};
}

}  // namespace temper
