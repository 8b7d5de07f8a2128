#include "runtime/formats/npy.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "runtime/formats/byte_order.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/on_host.h"
#include "runtime/tensor/strided.h"

namespace temper {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// Returns NumPy's name for the type without the byte order, such as "f4". Some types have none.
std::string CodeOf(DType dtype) {
  if (dtype == DType::kBFloat16 || kCompactTypes.contains(dtype)) return "";
  if (dtype == DType::kBool) return "b1";
  if (IsFloat(dtype)) return absl::StrCat("f", SizeOf(dtype));
  return absl::StrCat(kSignedTypes.contains(dtype) ? "i" : "u", SizeOf(dtype));
}

// The header is a Python dictionary. Returns the text from the value of `key` on.
absl::StatusOr<std::string_view> ValueOf(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) return Invalid("the header has no '", key, "'");
  return absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

struct NpyHeader {
  TensorType type;
  bool big_endian;
  bool fortran_order;
};

absl::StatusOr<NpyHeader> ParseNpyHeader(std::string_view header) {
  ABSL_ASSIGN_OR_RETURN(std::string_view descr, ValueOf(header, "descr"));
  ABSL_ASSIGN_OR_RETURN(const std::string_view order, ValueOf(header, "fortran_order"));
  ABSL_ASSIGN_OR_RETURN(std::string_view shape, ValueOf(header, "shape"));

  descr = descr.substr(std::min<size_t>(descr.size(), 1));
  descr = descr.substr(0, descr.find_first_of("'\""));
  const auto* const dtype = std::ranges::find_if(kAllDTypes, [&](DType candidate) {
    return descr.size() == 3 && descr.substr(1) == CodeOf(candidate);
  });
  if (dtype == kAllDTypes.end())
    return Unsupported("NumPy type '", descr.substr(0, 16),
                       "' is not supported; expected booleans, integers or floats");

  if (!absl::ConsumePrefix(&shape, "(") || shape.find(')') == std::string_view::npos)
    return Invalid("the header's shape is not a tuple");
  Dims dims;
  for (const std::string_view dim :
       absl::StrSplit(shape.substr(0, shape.find(')')), ',', absl::SkipWhitespace())) {
    // Python 2 wrote long integers as "3L".
    if (!absl::SimpleAtoi(absl::StripSuffix(dim, "L"), &dims.emplace_back()))
      return Invalid("the header's shape is not a tuple of integers");
  }
  ABSL_ASSIGN_OR_RETURN(TensorType type, TensorType::Make(*dtype, std::move(dims)));
  return NpyHeader{std::move(type), descr[0] == '>', order.starts_with("True")};
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kMagic) || bytes.size() < 6) return Invalid("not a .npy file");
  if (bytes[0] < 1 || bytes[0] > 3)
    return Unsupported(".npy version ", static_cast<int>(bytes[0]), " is not supported");
  const size_t length_bytes = bytes[0] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[2], length_bytes);
  bytes.remove_prefix(2 + length_bytes);
  if (length > bytes.size()) return Invalid("the header is truncated");
  ABSL_ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(bytes.substr(0, length)));
  ABSL_ASSIGN_OR_RETURN(
      Tensor tensor,
      Tensor::FromBytes(header.type, std::as_bytes(std::span(bytes.substr(length)))));

  const size_t size = SizeOf(tensor.dtype());
  if (header.big_endian) SwapBytes(tensor.mutable_bytes(), size);
  if (!header.fortran_order || header.type.empty()) return tensor;
  Dims strides = RowMajorStrides(Dims(tensor.dims().rbegin(), tensor.dims().rend()));
  std::ranges::reverse(strides);
  ABSL_ASSIGN_OR_RETURN(Tensor row_major, Tensor::Allocate(header.type));
  CopyStrided(tensor.dims(), strides, size, tensor.bytes().data(),
              row_major.mutable_bytes().data());
  return row_major;
}

absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor) {
  if (!tensor.present()) return Invalid("the tensor is absent");
  ABSL_RETURN_IF_ERROR(RequireOnHost(tensor, "the tensor"));
  if (!tensor.type().is_numeric())
    return Unsupported("a .npy file cannot hold ", tensor.type().ToString(), "; write a .pb file");
  if (CodeOf(tensor.dtype()).empty())
    return Unsupported("NumPy has no ", Name(tensor.dtype()), "; write a .pb file");
  std::string header = absl::StrCat(
      "{'descr': '<", CodeOf(tensor.dtype()), "', 'fortran_order': False, 'shape': (",
      absl::StrJoin(tensor.dims(), ", "), tensor.dims().size() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64, after the magic, version, length and a newline.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ') += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() % 256),
                                          static_cast<char>(header.size() / 256)};
  return absl::StrCat(kMagic, version_and_length, header, AsText(tensor.bytes()));
}

}  // namespace temper
