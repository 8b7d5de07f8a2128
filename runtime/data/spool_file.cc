#include "runtime/data/spool_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>

namespace temper {
namespace {

absl::Status SpoolFailure(int number) {
  return absl::UnavailableError(absl::StrCat(
      "the examples cannot be kept in a temporary file: ", std::generic_category().message(number),
      "; set TMPDIR to a folder with room"));
}

}  // namespace

absl::StatusOr<SpoolFile> SpoolFile::Create() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "temper-examples-XXXXXX";
  if (error) return SpoolFailure(error.value());
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return SpoolFailure(errno);
  unlink(path.c_str());
  if (std::FILE* const file = fdopen(descriptor, "w+")) return SpoolFile(file);
  close(descriptor);
  return SpoolFailure(ENOMEM);
}

absl::Status SpoolFile::Append(std::span<const std::byte> bytes) {
  if (bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1)
    return absl::OkStatus();
  return SpoolFailure(errno);
}

absl::Status SpoolFile::Flush() {
  return std::fflush(file_.get()) == 0 ? absl::OkStatus() : SpoolFailure(errno);
}

absl::Status SpoolFile::Read(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pread(fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count <= 0) return SpoolFailure(count < 0 ? errno : EIO);
    bytes = bytes.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

}  // namespace temper
