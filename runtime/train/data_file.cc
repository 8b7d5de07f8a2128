#include "runtime/train/data_file.h"

#include <zlib.h>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/base/status.h"
#include "runtime/formats/idx.h"
#include "runtime/onnx/tensor_file.h"

namespace temper {
namespace {

// Reads on until `contents` has `size` bytes or the file ends.
absl::Status ReadUpTo(gzFile file, size_t size, std::string& contents) {
  std::array<char, 1 << 16> piece;
  while (contents.size() < size) {
    const int count = gzread(file, piece.data(), std::min(piece.size(), size - contents.size()));
    if (count <= 0) break;
    contents.append(piece.data(), count);
  }
  int error = Z_OK;
  gzerror(file, &error);
  return error == Z_OK ? absl::OkStatus() : Invalid("it is truncated or damaged");
}

// The header gives the size, so nothing beyond that is read. zlib passes a file that is not zipped
// on as it is.
absl::StatusOr<Tensor> ReadIdx(const std::filesystem::path& path, uint64_t stored_bytes) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) return Invalid(std::generic_category().message(errno));
  std::string contents;
  ABSL_RETURN_IF_ERROR(ReadUpTo(file.get(), kMaxIdxHeaderBytes, contents));
  ABSL_ASSIGN_OR_RETURN(const IdxHeader header, ParseIdxHeader(contents));
  const uint64_t size = std::max(header.file_bytes(), gzdirect(file.get()) != 0 ? stored_bytes : 0);
  if (size > kMaxUnzippedBytes)
    return Invalid("it holds ", size, " bytes, more than the limit of ", kMaxUnzippedBytes,
                   " bytes; save the data as .npy, which has no limit");
  // Deflate shrinks by 1,032 at most, so a false header cannot take much more than the file fills.
  contents.reserve(std::min(header.file_bytes(), stored_bytes * 1032) + 1);
  ABSL_RETURN_IF_ERROR(ReadUpTo(file.get(), header.file_bytes() + 1, contents));
  if (contents.size() > header.file_bytes())
    return Invalid(header.type.ToString(), " needs ", header.type.bytes(),
                   " bytes, but more follow");
  return ParseIdx(contents);
}

}  // namespace

absl::StatusOr<Tensor> ReadDataFile(const std::filesystem::path& path) {
  if (const std::string extension = absl::AsciiStrToLower(path.extension().string());
      extension == ".npy" || extension == ".pb")
    return ReadTensorFile(path);
  ABSL_ASSIGN_OR_RETURN(const uint64_t stored_bytes, FileSize(path));
  return InContext(ReadIdx(path, stored_bytes), path.string());
}

}  // namespace temper
