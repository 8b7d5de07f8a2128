#include "runtime/formats/idx.h"

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/formats/byte_order.h"
#include "runtime/tensor/on_host.h"

namespace temper {
namespace {

constexpr std::array<std::pair<char, DType>, 6> kTypeCodes = {{{8, DType::kUint8},
                                                               {9, DType::kInt8},
                                                               {11, DType::kInt16},
                                                               {12, DType::kInt32},
                                                               {13, DType::kFloat32},
                                                               {14, DType::kFloat64}}};

}  // namespace

absl::StatusOr<IdxHeader> ParseIdxHeader(std::string_view start) {
  if (start.size() < 4 || start[0] != 0 || start[1] != 0) return Invalid("not an IDX file");
  const auto* const code = std::ranges::find(kTypeCodes, start[2], &std::pair<char, DType>::first);
  if (code == kTypeCodes.end())
    return Invalid("IDX has no element type ", static_cast<int>(static_cast<uint8_t>(start[2])));
  std::vector<uint32_t> sizes(static_cast<uint8_t>(start[3]));
  const std::span<std::byte> header = std::as_writable_bytes(std::span(sizes));
  const std::span<const std::byte> rest = std::as_bytes(std::span(start.substr(4)));
  if (rest.size() < header.size()) return Invalid("the header is truncated");
  std::ranges::copy(rest.first(header.size()), header.begin());
  SwapBytes(header, sizeof(uint32_t));
  ABSL_ASSIGN_OR_RETURN(TensorType type,
                        TensorType::Make(code->second, {sizes.begin(), sizes.end()}));
  return IdxHeader{std::move(type), 4 + header.size()};
}

absl::StatusOr<Tensor> ParseIdx(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(const IdxHeader header, ParseIdxHeader(bytes));
  ABSL_ASSIGN_OR_RETURN(
      Tensor tensor,
      Tensor::FromBytes(header.type, std::as_bytes(std::span(bytes.substr(header.header_bytes)))));
  SwapBytes(tensor.mutable_bytes(), SizeOf(tensor.dtype()));
  return tensor;
}

absl::StatusOr<std::string> SerializeIdx(const Tensor& tensor) {
  if (!tensor.present()) return Invalid("the tensor is absent");
  ABSL_RETURN_IF_ERROR(RequireOnHost(tensor, "the tensor"));
  const auto* const code =
      std::ranges::find(kTypeCodes, tensor.dtype(), &std::pair<char, DType>::second);
  std::vector<uint32_t> sizes(tensor.dims().begin(), tensor.dims().end());
  if (code == kTypeCodes.end() || !tensor.type().is_numeric() ||
      !std::ranges::equal(sizes, tensor.dims()))
    return Unsupported("IDX cannot hold ", tensor.type().ToString());
  SwapBytes(std::as_writable_bytes(std::span(sizes)), sizeof(uint32_t));
  std::string data(AsText(tensor.bytes()));
  SwapBytes(std::as_writable_bytes(std::span(data)), SizeOf(tensor.dtype()));
  return absl::StrCat(std::string{0, 0, code->first, static_cast<char>(sizes.size())},
                      AsText(std::as_bytes(std::span(sizes))), data);
}

}  // namespace temper
