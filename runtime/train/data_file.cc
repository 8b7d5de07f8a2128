#include "runtime/train/data_file.h"

#include <zlib.h>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"

#include "runtime/base/file.h"
#include "runtime/base/limits.h"
#include "runtime/base/status.h"
#include "runtime/onnx/tensor_file.h"

namespace temper {
namespace {

// zlib passes a file that is not zipped on as it is.
absl::StatusOr<std::string> ReadUnzipped(const std::filesystem::path& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (file == nullptr) return Invalid(std::generic_category().message(errno));
  std::string contents;
  std::array<char, 1 << 16> piece;
  for (int count = 0; (count = gzread(file.get(), piece.data(), piece.size())) > 0;) {
    if (contents.size() + count > kMaxUnzippedBytes)
      return Invalid("it holds more than the limit of ", kMaxUnzippedBytes, " bytes");
    contents.append(piece.data(), count);
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error != Z_OK) return Invalid("it is truncated or damaged");
  return contents;
}

}  // namespace

absl::StatusOr<Tensor> ReadDataFile(const std::filesystem::path& path) {
  if (const std::string extension = absl::AsciiStrToLower(path.extension().string());
      extension == ".npy" || extension == ".pb")
    return ReadTensorFile(path);
  ABSL_RETURN_IF_ERROR(FileSize(path).status());
  const absl::StatusOr<std::string> bytes = ReadUnzipped(path);
  return InContext(bytes.ok() ? ParseIdx(*bytes) : bytes.status(), path.string());
}

}  // namespace temper
