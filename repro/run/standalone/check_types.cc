// Checks element types, tensor types and declared types.

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_join.h"

#include "repro/run/standalone/value_checks.h"
#include "runtime/graph/graph.h"
#include "runtime/tensor/convert.h"

namespace temper::value_checks {
namespace {

// What ONNX and IEEE 754 say about an element type.
struct DTypeFacts {
  DType dtype;
  int number;
  std::string_view name;
  size_t bytes;
  int fraction_bits = 0;  // This and the next are 0 unless it is a float.
  int max_exponent = 0;
};

constexpr auto kDTypeFacts = std::to_array<DTypeFacts>({
    {DType::kFloat32, 1, "float", 4, 23, 127},
    {DType::kFloat16, 10, "float16", 2, 10, 15},
    {DType::kBFloat16, 16, "bfloat16", 2, 7, 127},
    {DType::kFloat64, 11, "double", 8, 52, 1023},
    {DType::kInt8, 3, "int8", 1},
    {DType::kInt16, 5, "int16", 2},
    {DType::kInt32, 6, "int32", 4},
    {DType::kInt64, 7, "int64", 8},
    {DType::kUint8, 2, "uint8", 1},
    {DType::kUint16, 4, "uint16", 2},
    {DType::kUint32, 12, "uint32", 4},
    {DType::kUint64, 13, "uint64", 8},
    {DType::kBool, 9, "bool", 1},
});
static_assert(kDTypeFacts.size() == kAllDTypes.size());

// What ONNX says about a compact type.
struct CompactFacts {
  DType dtype;
  int number;
  std::string_view name;
  uint8_t largest_bits;
  double largest;
};

constexpr auto kCompactFacts = std::to_array<CompactFacts>({
    {DType::kFloat8E4M3FN, 17, "float8e4m3fn", 0x7e, 448},
    {DType::kFloat8E4M3FNUZ, 18, "float8e4m3fnuz", 0x7f, 240},
    {DType::kFloat8E5M2, 19, "float8e5m2", 0x7b, 57344},
    {DType::kFloat8E5M2FNUZ, 20, "float8e5m2fnuz", 0x7f, 57344},
    {DType::kUint4, 21, "uint4", 15, 15},
    {DType::kInt4, 22, "int4", 7, 7},
    {DType::kFloat4E2M1, 23, "float4e2m1", 7, 6},
    {DType::kFloat8E8M0, 24, "float8e8m0", 0xfe, 0x1p127},
    {DType::kUint2, 25, "uint2", 3, 3},
    {DType::kInt2, 26, "int2", 1, 1},
});
static_assert(kCompactFacts.size() == kCompactDTypes.size());

void CheckCompactDType(CallChecker& checker, const CompactFacts& facts) {
  const DType dtype = facts.dtype;
  checker.Expect(DTypeFromOnnx(facts.number) == dtype, "DTypeFromOnnx");
  checker.Expect(Name(dtype) == facts.name && DTypeFromName(facts.name) == dtype, "Name");
  checker.Expect(kCompactTypes.contains(dtype) && !kAnyDType.contains(dtype), "kCompactTypes");
  const bool is_real = facts.name.starts_with("float");
  checker.Expect(HoldsReals(dtype) == is_real && kCompactFloatTypes.contains(dtype) == is_real &&
                     !IsFloat(dtype),
                 "HoldsReals");
  const Tensor largest =
      Tensor::FromBytes(TensorType().With(dtype), std::as_bytes(std::span(&facts.largest_bits, 1)))
          .value_or(Tensor());
  checker.Expect(ToDoubles(largest) == std::vector{facts.largest}, "the largest value");
}

}  // namespace

void CheckDType(CallChecker& checker) {
  const int64_t number = checker.random.Between(-1, 28) + checker.random.OneOf({0, 0, 0, 32, 256});
  checker.subject = absl::StrCat("the element type ", number);
  const auto* const facts = std::ranges::find(kDTypeFacts, number, &DTypeFacts::number);
  if (const auto* const compact = std::ranges::find(kCompactFacts, number, &CompactFacts::number);
      compact != kCompactFacts.end())
    return CheckCompactDType(checker, *compact);
  if (number == static_cast<int64_t>(DType::kString)) {
    checker.Expect(DTypeFromOnnx(number) == DTypeFromName("string") &&
                       Name(DType::kString) == "string" && !kAnyDType.contains(DType::kString),
                   "DTypeFromOnnx");
    return;
  }
  if (facts == kDTypeFacts.end()) {
    checker.Expect(!DTypeFromOnnx(number), "DTypeFromOnnx");
    if (number > 255) return;
    const auto none = static_cast<DType>(number);
    checker.Expect(Name(none) == "?" && !DTypeFromName("?") && !IsFloat(none), "Name");
    checker.Expect(absl::IsInvalidArgument(TensorType::Make(none, {}).status()),
                   "TensorType::Make");
    checker.Expect(TensorType().With(none) == TensorType(), "TensorType::With");
    return;
  }
  const DType dtype = facts->dtype;
  checker.Expect(DTypeFromOnnx(number) == dtype, "DTypeFromOnnx");
  checker.Expect(Name(dtype) == facts->name && DTypeFromName(facts->name) == dtype, "Name");
  checker.Expect(SizeOf(dtype) == facts->bytes, "SizeOf");
  checker.Expect(VisitDType(dtype, []<typename T>(T) { return DTypeOf<T>(); }) == dtype,
                 "VisitDType");
  const bool is_float = facts->fraction_bits > 0;
  const double epsilon = is_float ? std::ldexp(1, -facts->fraction_bits) : 0;
  const double min_normal = is_float ? std::ldexp(1, 1 - facts->max_exponent) : 0;
  const FloatFormat format = FormatOf(dtype);
  checker.Expect(IsFloat(dtype) == is_float && format.epsilon == epsilon &&
                     format.min_normal == min_normal &&
                     format.min_subnormal == min_normal * epsilon &&
                     format.max == (is_float ? std::ldexp(2 - epsilon, facts->max_exponent) : 0),
                 "FormatOf");
}

void CheckDTypeSet(CallChecker& checker) {
  DTypeSet set;
  std::vector<std::string_view> names;
  for (const DTypeFacts& facts : kDTypeFacts) {
    checker.subject = facts.name;
    const bool is_member = checker.random.OneIn(6);
    if (is_member) set = set | DTypeSet{facts.dtype};
    if (is_member) names.push_back(facts.name);
    checker.Expect(set.contains(facts.dtype) == is_member && set.empty() == names.empty(),
                   "DTypeSet");
  }
  checker.Expect(set.ToString() == absl::StrJoin(names, ", "), "DTypeSet::ToString");
}

void CheckTensorType(CallChecker& checker) {
  const DTypeFacts& facts = checker.random.Pick(kDTypeFacts);
  const Dims dims = DrawAnyDims(checker.random);
  const std::string shape = absl::StrCat("[", absl::StrJoin(dims, ","), "]");
  checker.subject = absl::StrCat(facts.name, shape);
  const absl::StatusOr<TensorType> type = TensorType::Make(facts.dtype, dims);
  checker.Expect(IsValidShape(dims) ? type.ok() : absl::IsInvalidArgument(type.status()),
                 "TensorType::Make");
  if (!type.ok() || !IsValidShape(dims)) return;
  const int rank = static_cast<int>(dims.size());
  const int64_t elements = PlainProduct(dims);
  checker.Expect(type->dtype() == facts.dtype && type->dims() == dims && type->rank() == rank &&
                     (rank == 0 || type->dim(rank - 1) == dims.back()) &&
                     type->elements() == elements && type->bytes() == elements * facts.bytes &&
                     type->empty() == (elements == 0),
                 "TensorType");
  checker.Expect(type->ToString() == checker.subject && ToString(dims) == shape,
                 "TensorType::ToString");
  const int end = checker.random.Index(rank + 1), begin = checker.random.Index(end + 1);
  checker.Expect(
      type->Extent(begin, end) == PlainProduct(DimSpan(dims).subspan(begin, end - begin)),
      "TensorType::Extent");
  const TensorType other = DrawSmallType(checker.random);
  const TensorType with = type->With(other.dtype());
  checker.Expect(with.dims() == dims && with.bytes() == elements * SizeOf(other.dtype()) &&
                     (with == *type) == (other.dtype() == facts.dtype) &&
                     (with == other) == (other.dims() == dims),
                 "TensorType::With");
  bool broadcasts = other.rank() <= rank;
  for (int back = 1; broadcasts && back <= other.rank(); ++back)
    broadcasts = other.dims().end()[-back] == 1 || other.dims().end()[-back] == dims.end()[-back];
  checker.Expect(BroadcastsTo(other.dims(), dims) == broadcasts, "BroadcastsTo");
}

void CheckDeclaredType(CallChecker& checker) {
  const TensorType type = DrawSmallType(checker.random);
  const DeclaredType exact = DeclaredType::Exactly(type);
  DeclaredType open = exact;
  Dims bound = type.dims();
  Dims other = type.dims();
  bool admits_other = true;
  std::vector<std::string> words;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const bool is_open = checker.random.OneIn(3);
    const std::string symbol = checker.random.OneOf({"", "N"});
    if (is_open) (*open.dims)[axis] = {.size = checker.random.OneOf({-1, -2}), .symbol = symbol};
    if (is_open) bound[axis] = axis == 0 ? 7 : 11;
    words.push_back(!is_open ? absl::StrCat(type.dim(axis)) : symbol.empty() ? "?" : symbol);
    if (!checker.random.OneIn(3)) continue;
    ++other[axis];
    admits_other = admits_other && is_open;
  }
  checker.subject = absl::StrCat(Name(type.dtype()), "[", absl::StrJoin(words, ","), "]");
  const bool is_fixed = bound == type.dims();
  checker.Expect(open.ToString() == checker.subject, "DeclaredType::ToString");
  checker.Expect((open == exact) == is_fixed &&
                     (type.rank() == 0 || (open.dims->back() == exact.dims->back()) ==
                                              (bound.back() == type.dims().back())) &&
                     open.FixedDims() == (is_fixed ? std::optional(bound) : std::nullopt),
                 "DeclaredType::FixedDims");
  const absl::StatusOr<TensorType> given = open.Bind(7, 11);
  checker.Expect(given.ok() && given->dims() == bound && given->dtype() == type.dtype(),
                 "DeclaredType::Bind");
  const TensorType stranger = DrawSmallType(checker.random);
  const DeclaredType any_rank = {.dtype = type.dtype()};
  checker.Expect(
      open.Admits(type) &&
          open.Admits(TensorType::Make(type.dtype(), other).value()) == admits_other &&
          exact.Admits(stranger.With(type.dtype())) == (stranger.dims() == type.dims()) &&
          any_rank.Admits(stranger) == (stranger.dtype() == type.dtype()),
      "DeclaredType::Admits");
  checker.Expect(!any_rank.FixedDims() && absl::IsInvalidArgument(any_rank.Bind(1, 1).status()),
                 "DeclaredType::Bind");
}

}  // namespace temper::value_checks
