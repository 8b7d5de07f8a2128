#include "runtime/base/file_system.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>

#include "absl/status/status_macros.h"

#include "runtime/base/status.h"

namespace temper {
namespace {

absl::Status Failed(std::error_code error = {errno, std::generic_category()}) {
  // Anything else is a matter of the path that the caller chose.
  const bool disks_fault = error == std::errc::no_space_on_device || error == std::errc::io_error ||
                           error.value() == EDQUOT;
  return {disks_fault ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
          error.message()};
}

class PosixFile final : public WritableFile {
 public:
  static absl::StatusOr<std::unique_ptr<PosixFile>> Open(const std::filesystem::path& path,
                                                         int flags) {
    const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0) return Failed();
    return std::make_unique<PosixFile>(descriptor);
  }

  explicit PosixFile(int descriptor) : descriptor_(descriptor) {}
  ~PosixFile() override { close(descriptor_); }

  absl::StatusOr<size_t> Write(std::string_view bytes) override {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (written < 0) return Failed();
    return written;
  }

  absl::Status Sync() override { return fsync(descriptor_) == 0 ? absl::OkStatus() : Failed(); }

  // Through one descriptor, so that a rename meanwhile does no harm.
  absl::StatusOr<std::string> ReadAll() const {
    std::string contents;
    std::array<char, 1 << 16> piece;
    for (;;) {
      const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, piece.data(), piece.size()));
      if (count < 0) return Failed();
      if (count == 0) return contents;
      contents.append(piece.data(), count);
    }
  }

 private:
  const int descriptor_;
};

class PosixFiles final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<WritableFile>> Create(const std::filesystem::path& path) override {
    std::error_code error;
    if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
    if (error) return Failed(error);
    return PosixFile::Open(path, O_WRONLY | O_CREAT | O_TRUNC);
  }

  absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to) override {
    return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Failed();
  }

  absl::Status SyncFolderOf(const std::filesystem::path& path) override {
    ABSL_ASSIGN_OR_RETURN(
        const auto folder,
        PosixFile::Open(path.has_parent_path() ? path.parent_path() : ".", O_RDONLY));
    return folder->Sync();
  }

  void Remove(const std::filesystem::path& path) override { unlink(path.c_str()); }

  absl::StatusOr<std::string> Read(const std::filesystem::path& path) override {
    std::error_code error;
    if (std::filesystem::is_other(path, error)) return Invalid("it is not a regular file");
    ABSL_ASSIGN_OR_RETURN(const auto file, PosixFile::Open(path, O_RDONLY));
    return file->ReadAll();
  }
};

absl::Status WriteDurably(FileSystem& files, const std::filesystem::path& path,
                          std::span<const std::string_view> parts) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, files.Create(path));
  for (std::string_view part : parts) {
    while (!part.empty()) {
      ABSL_ASSIGN_OR_RETURN(const size_t written, file->Write(part));
      part.remove_prefix(written);
    }
  }
  return file->Sync();
}

}  // namespace

std::shared_ptr<FileSystem> SystemFiles() { return std::make_shared<PosixFiles>(); }

absl::Status ReplaceFile(FileSystem& files, const std::filesystem::path& path,
                         std::span<const std::string_view> parts) {
  // Writers on several machines may share the folder, so a process id would not do.
  const std::filesystem::path partial =
      absl::StrCat(path.string(), ".partial", std::random_device()());
  absl::Status status = WriteDurably(files, partial, parts);
  if (status.ok()) status = files.Rename(partial, path);
  if (!status.ok()) files.Remove(partial);
  if (status.ok()) status = files.SyncFolderOf(path);
  return InContext(status, path.string() + ": cannot write");
}

}  // namespace temper
