#include "runtime/base/file.h"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "runtime/base/file_system.h"
#include "runtime/base/read_error.h"

namespace temper {

bool Exists(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::exists(path, error);
}

absl::StatusOr<uint64_t> FileSize(const std::filesystem::path& path, size_t max_bytes) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error) return InContext(ReadError(error), path.string());
  if (size > max_bytes)
    return Invalid(path.string(), ": has ", size, " bytes; the limit is ", max_bytes);
  return size;
}

absl::StatusOr<std::ifstream> OpenFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (file) return file;
  const std::error_code error(errno, std::generic_category());
  return InContext(ReadError(error), path.string());
}

absl::Status ReadFileRange(const std::filesystem::path& path, uint64_t offset,
                           std::span<std::byte> destination) {
  ABSL_ASSIGN_OR_RETURN(std::ifstream file, OpenFile(path));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(destination.data()), std::ssize(destination));
  if (!file)
    return Invalid(path.string(), ": cannot read ", destination.size(), " bytes at offset ",
                   offset);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t max_bytes) {
  ABSL_ASSIGN_OR_RETURN(const uint64_t size, FileSize(path, max_bytes));
  std::string contents(size, '\0');
  ABSL_RETURN_IF_ERROR(ReadFileRange(path, 0, std::as_writable_bytes(std::span(contents))));
  return contents;
}

absl::Status WriteFile(const std::filesystem::path& path, std::string_view contents) {
  return ReplaceFile(*SystemFiles(), path, {&contents, 1});
}

absl::Status WriteScratchFile(const std::filesystem::path& path, std::string_view contents) {
  return ReplaceFile(*UnsyncedSystemFiles(), path, {&contents, 1});
}

}  // namespace temper
