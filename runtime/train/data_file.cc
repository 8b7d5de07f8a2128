// ReadDataFile, which data_queue.h declares.

#include <algorithm>

#include "absl/strings/ascii.h"

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/base/status.h"
#include "runtime/formats/gzip.h"
#include "runtime/formats/idx.h"
#include "runtime/onnx/tensor_file.h"
#include "runtime/train/data_queue.h"

namespace temper {
namespace {

// The header gives the size of the contents, so no more than that is ever unzipped.
absl::StatusOr<Tensor> ReadIdx(const std::filesystem::path& path, uint64_t stored_bytes) {
  ABSL_ASSIGN_OR_RETURN(GzipReader file, GzipReader::Open(path));
  std::string contents;
  ABSL_RETURN_IF_ERROR(file.ReadUpTo(kMaxIdxHeaderBytes, contents));
  ABSL_ASSIGN_OR_RETURN(const IdxHeader header, ParseIdxHeader(contents));
  const uint64_t size = std::max(header.file_bytes(), file.is_zipped() ? 0 : stored_bytes);
  if (size > kMaxUnzippedBytes)
    return Invalid("it holds ", size, " bytes, more than the limit of ", kMaxUnzippedBytes,
                   " bytes; save the data as .npy, which has no limit");
  // A false header must not reserve more memory than the file could fill. The further byte shows
  // whether the file is too long.
  contents.reserve(std::min(header.file_bytes(), stored_bytes * GzipReader::kMaxExpansion) + 1);
  ABSL_RETURN_IF_ERROR(file.ReadUpTo(header.file_bytes() + 1, contents));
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
