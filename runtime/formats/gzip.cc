#include "runtime/formats/gzip.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "runtime/base/read_error.h"

namespace temper {

GzipReader::GzipReader(gzFile_s* file) : file_(file, gzclose) {}

absl::StatusOr<GzipReader> GzipReader::Open(const std::filesystem::path& path) {
  gzFile_s* const file = gzopen(path.c_str(), "rbe");
  if (file == nullptr) return ReadError({errno, std::generic_category()});
  return GzipReader(file);
}

bool GzipReader::is_zipped() const { return gzdirect(file_.get()) == 0; }

absl::Status GzipReader::ReadUpTo(size_t size, std::string& contents) {
  std::array<char, 1 << 16> piece;
  while (contents.size() < size) {
    const int count =
        gzread(file_.get(), piece.data(), std::min(piece.size(), size - contents.size()));
    // zlib tells of a truncated stream only once: the next read clears that error.
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (error != Z_OK) return Invalid("it is truncated or damaged");
    if (count <= 0) break;
    contents.append(piece.data(), count);
  }
  return absl::OkStatus();
}

}  // namespace temper
