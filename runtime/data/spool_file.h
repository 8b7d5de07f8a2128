#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>

#include "runtime/base/status.h"

namespace temper {

// A temporary file under TMPDIR that has no name, and so goes with its process. One thread appends
// to it and flushes it. After that, any number may read it.
class SpoolFile {
 public:
  static absl::StatusOr<SpoolFile> Create();

  absl::Status Append(std::span<const std::byte> bytes);
  absl::Status Flush();
  absl::Status Read(uint64_t offset, std::span<std::byte> bytes) const;

 private:
  explicit SpoolFile(std::FILE* file) : file_(file, std::fclose) {}

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace temper
