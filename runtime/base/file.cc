#include "runtime/base/file.h"

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

namespace temper {

bool Exists(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::exists(path, error);
}

absl::StatusOr<uint64_t> FileSize(const std::filesystem::path& path, size_t max_bytes) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error) return Invalid(path.string(), ": ", error.message());
  if (size > max_bytes)
    return Invalid(path.string(), ": has ", size, " bytes; the limit is ", max_bytes);
  return size;
}

absl::StatusOr<std::ifstream> OpenFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return Invalid(path.string(), ": ", std::generic_category().message(errno));
  return file;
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
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (!error) {
    // Writers on several machines may share the folder, so a process id would not do.
    const std::filesystem::path partial =
        absl::StrCat(path.string(), ".partial", std::random_device()());
    std::ofstream file(partial, std::ios::binary);
    file << contents;
    file.close();
    if (file) {
      std::filesystem::rename(partial, path, error);
    } else {
      error.assign(errno, std::generic_category());
    }
    if (error) unlink(partial.c_str());
  }
  if (!error) return absl::OkStatus();
  // Anything else is a matter of the path that the caller chose.
  const bool disks_fault = error == std::errc::no_space_on_device || error == std::errc::io_error ||
                           error.value() == EDQUOT;
  return {disks_fault ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
          absl::StrCat(path.string(), ": cannot write: ", error.message())};
}

}  // namespace temper
