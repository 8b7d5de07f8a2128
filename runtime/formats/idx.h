#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "runtime/base/status.h"
#include "runtime/tensor/tensor.h"

// IDX, the format of MNIST. A file holds one tensor: two zero bytes, a byte for the element type, a
// byte for the rank, four bytes for each dimension, and the elements. Numbers are big-endian.
namespace temper {

// The header of a file with 255 axes, the most that the format allows.
inline constexpr size_t kMaxIdxHeaderBytes = 1024;

struct IdxHeader {
  size_t file_bytes() const { return header_bytes + type.bytes(); }

  TensorType type;
  size_t header_bytes;
};

// Reads the header at the start of a file, so that the file's size is known before the rest is
// read.
absl::StatusOr<IdxHeader> ParseIdxHeader(std::string_view start);

// Reads a whole file.
absl::StatusOr<Tensor> ParseIdx(std::string_view bytes);

// Returns Unimplemented for an element type or a dimension that the format cannot hold.
absl::StatusOr<std::string> SerializeIdx(const Tensor& tensor);

}  // namespace temper
