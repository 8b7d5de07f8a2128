#include "runtime/tensor/strided.h"

#include <cstring>

namespace temper {
namespace {

template <size_t kBytes>
void CopyRow(const std::byte* source, int64_t stride, int64_t count, std::byte* destination) {
  constexpr int64_t kSignedBytes = kBytes;
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(destination + i * kSignedBytes, source + i * stride * kSignedBytes, kBytes);
}

void CopyRow(size_t element_bytes, const std::byte* source, int64_t stride, int64_t count,
             std::byte* destination) {
  if (stride == 1) {
    std::memcpy(destination, source, count * element_bytes);
  } else if (element_bytes == 1) {
    CopyRow<1>(source, stride, count, destination);
  } else if (element_bytes == 2) {
    CopyRow<2>(source, stride, count, destination);
  } else if (element_bytes == 4) {
    CopyRow<4>(source, stride, count, destination);
  } else {
    CopyRow<8>(source, stride, count, destination);
  }
}

}  // namespace

StridedCursor::StridedCursor(DimSpan dims, DimSpan strides) {
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] != 1) axes_.push_back({dims[axis], strides[axis], 0});
  }
}

void CopyStrided(DimSpan dims, DimSpan source_strides, size_t element_bytes,
                 const std::byte* source, std::byte* destination) {
  // The trailing axes that one constant stride can walk are merged into a single row.
  size_t outer_rank = dims.size();
  int64_t row = 1;
  int64_t stride = 1;
  for (; outer_rank > 0; --outer_rank) {
    const size_t axis = outer_rank - 1;
    if (row == 1) stride = source_strides[axis];
    if (dims[axis] != 1 && source_strides[axis] != stride * row) break;
    row *= dims[axis];
  }
  int64_t rows = row == 0 ? 0 : 1;
  for (const int64_t dim : dims.first(outer_rank)) rows *= dim;

  const auto signed_bytes = static_cast<int64_t>(element_bytes);
  StridedCursor cursor(dims.first(outer_rank), source_strides);
  for (int64_t i = 0; i < rows; ++i, cursor.Next()) {
    CopyRow(element_bytes, source + cursor.offset() * signed_bytes, stride, row,
            destination + i * row * signed_bytes);
  }
}

}  // namespace temper
