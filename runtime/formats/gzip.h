#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "runtime/base/status.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace temper {

// Reads a gzip file piece by piece, so that the caller can bound how much is unzipped. A file that
// is not zipped is read as it is. Errors do not name the file. Not thread-safe.
class GzipReader {
 public:
  // No zipped byte stands for more than this many, which is the limit of the deflate algorithm.
  static constexpr uint64_t kMaxExpansion = 1032;  // Fixed: by the format.

  static absl::StatusOr<GzipReader> Open(const std::filesystem::path& path);

  bool is_zipped() const;

  // Appends to `contents` until that has `size` bytes or the file ends. A damaged or truncated
  // stream is InvalidArgument.
  absl::Status ReadUpTo(size_t size, std::string& contents);

 private:
  explicit GzipReader(gzFile_s* file);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

}  // namespace temper
