#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "runtime/base/status.h"

// Reading and writing whole files. Every error names the file. Thread-safe.
namespace temper {

// Returns false also if the path cannot be examined.
bool Exists(const std::filesystem::path& path);

// A file larger than `max_bytes` is refused.
absl::StatusOr<uint64_t> FileSize(const std::filesystem::path& path,
                                  size_t max_bytes = std::numeric_limits<size_t>::max());

absl::StatusOr<std::ifstream> OpenFile(const std::filesystem::path& path);

// Fills `destination` from `offset` on. A file that ends early is an error.
absl::Status ReadFileRange(const std::filesystem::path& path, uint64_t offset,
                           std::span<std::byte> destination);

// A file larger than `max_bytes` is refused before it is read.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     size_t max_bytes = std::numeric_limits<size_t>::max());

// Creates missing folders. Readers see the old contents or the new, never a part, and after success
// the new ones survive a loss of power. A file keeps its mode, and a link is written through.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view contents);

// As WriteFile, but without waiting for the disk: a loss of power may leave the file empty. It is
// for files that are written often and that nobody needs after the process has ended.
absl::Status WriteScratchFile(const std::filesystem::path& path, std::string_view contents);

}  // namespace temper
