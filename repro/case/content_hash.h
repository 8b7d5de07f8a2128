#pragma once

#include <string>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"

// Hashes for the names of stored files and findings.
namespace temper {

// Returns eight hexadecimal digits that are the same in every process and release.
inline std::string ShortHash(std::string_view bytes) {
  return absl::StrCat(
      absl::Hex(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), absl::kZeroPad8));
}

// Returns ShortHash followed by the size, which makes a clash among thousands of files unlikely.
inline std::string ContentHash(std::string_view bytes) {
  return absl::StrCat(ShortHash(bytes), "-", bytes.size());
}

}  // namespace temper
