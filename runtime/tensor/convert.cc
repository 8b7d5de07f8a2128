#include "runtime/tensor/convert.h"

#include <cmath>
#include <limits>
#include <type_traits>

#include "runtime/tensor/compact.h"

namespace temper {
namespace {

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_same_v<To, bool> && !std::is_integral_v<From>) {
    using Limits = std::numeric_limits<To>;
    const auto real = static_cast<double>(value);
    if (std::isnan(real)) return 0;
    if (real <= static_cast<double>(Limits::min())) return Limits::min();
    if (real >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<To>(real);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

template <typename To, typename From>
void ConvertAll(const From* source, To* destination, size_t count) {
  for (size_t i = 0; i < count; ++i) destination[i] = Convert<To>(source[i]);
}

template <typename Wide>
std::byte NarrowToCompact(const CompactFormat& format, Wide value) {
  if constexpr (std::is_integral_v<Wide>) {
    if (format.kind == CompactFormat::Kind::kInteger) return CompactFromBits(format, value);
  }
  return EncodeCompact(format, static_cast<double>(value),
                       {.saturates = format.kind != CompactFormat::Kind::kIeee,
                        .power_of_two = CompactRounding::PowerOfTwo::kNearest});
}

}  // namespace

template <typename Wide>
void Widen(DType dtype, const std::byte* source, std::span<Wide> destination) {
  // A compact integer has the value of the byte that holds it, so only floats need decoding.
  if (kCompactFloatTypes.contains(dtype)) {
    const CompactFormat& format = *FindCompactFormat(dtype);
    for (Wide& value : destination) value = Convert<Wide>(DecodeCompact(format, *source++));
    return;
  }
  VisitDType(dtype, [&]<typename T>(T) {
    ConvertAll(reinterpret_cast<const T*>(source), destination.data(), destination.size());
  });
}

template <typename Wide>
void Narrow(std::span<const Wide> source, DType dtype, std::byte* destination) {
  if (const CompactFormat* const format = FindCompactFormat(dtype)) {
    for (const Wide value : source) *destination++ = NarrowToCompact(*format, value);
    return;
  }
  VisitDType(dtype, [&]<typename T>(T) {
    ConvertAll(source.data(), reinterpret_cast<T*>(destination), source.size());
  });
}

template void Widen(DType, const std::byte*, std::span<float>);
template void Widen(DType, const std::byte*, std::span<double>);
template void Widen(DType, const std::byte*, std::span<uint64_t>);
template void Narrow(std::span<const float>, DType, std::byte*);
template void Narrow(std::span<const double>, DType, std::byte*);
template void Narrow(std::span<const uint64_t>, DType, std::byte*);

std::vector<double> ToDoubles(const Tensor& tensor) {
  std::vector<double> values(
      tensor.type().is_numeric() && !tensor.bytes().empty() ? tensor.elements() : 0);
  Widen<double>(tensor.dtype(), tensor.bytes().data(), values);
  return values;
}

std::vector<int64_t> ToInt64s(const Tensor& tensor) {
  std::vector<int64_t> values(
      tensor.type().is_numeric() && !tensor.bytes().empty() ? tensor.elements() : 0);
  Widen<int64_t>(tensor.dtype(), tensor.bytes().data(), values);
  return values;
}

absl::StatusOr<Tensor> FromDoubles(const TensorType& type, std::span<const double> values,
                                   Allocator* allocator) {
  if (!type.is_numeric()) return Invalid(type.ToString(), " cannot be made from numbers");
  if (std::ssize(values) != type.elements())
    return Invalid(type.ToString(), " needs ", type.elements(), " values, got ", values.size());
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, allocator));
  Narrow(values, type.dtype(), tensor.mutable_bytes().data());
  return tensor;
}

}  // namespace temper
