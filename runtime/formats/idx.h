#pragma once

#include <string_view>

#include "runtime/tensor/tensor_type.h"

namespace temper {

// A header has four bytes, and four more for each of up to 255 axes.
inline constexpr size_t kMaxIdxHeaderBytes = 1024;

struct IdxHeader {
  size_t file_bytes() const { return bytes + type.bytes(); }

  TensorType type;
  size_t bytes;  // Of the header itself.
};

// Reads the header at the start of an IDX file, so that the file's size is known before the rest is
// read. ParseIdx, in tensor_file.h, reads a whole file.
absl::StatusOr<IdxHeader> ParseIdxHeader(std::string_view start);

}  // namespace temper
