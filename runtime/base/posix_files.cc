// The file seam on POSIX calls.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "absl/status/status_macros.h"

#include "runtime/base/file_system.h"
#include "runtime/base/status.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kUsualMode = 0666;
constexpr int kMaxLinks = 40;  // As many as Linux follows.
constexpr int kMaxLockAttempts = 100;

absl::Status FileError(std::error_code error = {errno, std::generic_category()}) {
  // Any other error is blamed on the path that the caller chose.
  const bool is_disk_fault = error == std::errc::no_space_on_device ||
                             error == std::errc::io_error || error.value() == EDQUOT;
  return {is_disk_fault ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
          error.message()};
}

// Returns whether the last call failed because this file system does not support it.
bool IsUnsupportedCall() { return errno == EINVAL || errno == ENOTSUP || errno == ENOSYS; }

absl::Status MakeFoldersAbove(const fs::path& path) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  return error ? FileError(error) : absl::OkStatus();
}

class PosixFile final : public WritableFile {
 public:
  // Returns null on failure, and leaves the reason in errno.
  static std::unique_ptr<PosixFile> Open(const fs::path& path, int flags, mode_t mode = 0,
                                         bool syncs = true) {
    const int descriptor = open(path.c_str(), flags | O_CLOEXEC, mode);
    return descriptor < 0 ? nullptr : std::make_unique<PosixFile>(descriptor, syncs);
  }

  PosixFile(int descriptor, bool syncs) : descriptor_(descriptor), syncs_(syncs) {}
  ~PosixFile() override { close(descriptor_); }

  absl::StatusOr<size_t> Write(std::string_view bytes) override {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (written < 0) return FileError();
    return written;
  }

  absl::Status Sync() override {
    const bool done = !syncs_ || TEMP_FAILURE_RETRY(fsync(descriptor_)) == 0 || IsUnsupportedCall();
    return done ? absl::OkStatus() : FileError();
  }

  // Reads through one descriptor, so that a rename in the meantime does no harm.
  absl::StatusOr<std::string> ReadAll() const {
    std::string contents;
    std::array<char, 1 << 16> piece;
    for (;;) {
      const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor_, piece.data(), piece.size()));
      if (count < 0) return FileError();
      if (count == 0) return contents;
      contents.append(piece.data(), count);
    }
  }

  // Only root may change a file's owner. If even the group cannot be kept, the new group gets no
  // more rights than all other users have. A file system without modes refuses all three calls,
  // which is not an error.
  void CopyAccessFrom(const struct stat& original) const {
    const bool keeps_group = fchown(descriptor_, original.st_uid, original.st_gid) == 0 ||
                             fchown(descriptor_, static_cast<uid_t>(-1), original.st_gid) == 0;
    const mode_t mode = original.st_mode & ACCESSPERMS;
    fchmod(descriptor_, keeps_group ? mode : mode & (~S_IRWXG | (mode & S_IRWXO) << 3));
  }

  // Whether `path` still names this file.
  bool IsAt(const fs::path& path) const {
    struct stat ours = {}, named = {};
    return fstat(descriptor_, &ours) == 0 && lstat(path.c_str(), &named) == 0 &&
           ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
  }

  int descriptor() const { return descriptor_; }

 private:
  const int descriptor_;
  const bool syncs_;
};

// Locks an empty, hidden file beside the locked name. The named file itself cannot carry the lock,
// because each write replaces it.
class PosixLock final : public FileLock {
 public:
  static fs::path PathFor(const fs::path& locked) {
    constexpr size_t kMaxStem = 240;  // The whole name may have 255 bytes.
    return locked.parent_path() /
           absl::StrCat(".", locked.filename().string().substr(0, kMaxStem), ".temper-lock");
  }

  PosixLock(fs::path path, std::unique_ptr<PosixFile> file)
      : path_(std::move(path)), file_(std::move(file)) {}

  // A child of fork shares the lock, and must leave it to its parent.
  ~PosixLock() override {
    if (getpid() != owner_) return;
    if (std::error_code error; file_->IsAt(path_) && fs::is_empty(path_, error))
      unlink(path_.c_str());
    flock(file_->descriptor(), LOCK_UN);
  }

 private:
  const fs::path path_;
  const std::unique_ptr<PosixFile> file_;
  const pid_t owner_ = getpid();
};

class PosixFiles final : public FileSystem {
 public:
  explicit PosixFiles(bool syncs) : syncs_(syncs) {}

  absl::StatusOr<std::unique_ptr<WritableFile>> Create(const fs::path& path) override {
    return CreateWithMode(path, kUsualMode);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> CreateLike(const fs::path& path,
                                                           const fs::path& original) override {
    struct stat access = {};
    if (stat(original.c_str(), &access) != 0) return Create(path);
    // The file stays private until it has the original's mode.
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<PosixFile> file, CreateWithMode(path, S_IRUSR | S_IWUSR));
    file->CopyAccessFrom(access);
    return file;
  }

  absl::Status Rename(const fs::path& from, const fs::path& to) override {
    return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : FileError();
  }

  // Any folder above may be new, even one that the caller or another process created. So all are
  // synced up to the mount point, which costs little for unchanged folders.
  absl::Status SyncFolderOf(const fs::path& path) override {
    if (!syncs_) return absl::OkStatus();
    std::error_code error;
    fs::path folder = fs::canonical(path.has_parent_path() ? path.parent_path() : ".", error);
    if (error) return FileError(error);
    for (;; folder = folder.parent_path()) {
      const auto file = PosixFile::Open(folder, O_RDONLY | O_DIRECTORY);
      // A folder that we may enter but not read cannot be synced.
      if (file == nullptr && errno != EACCES) return FileError();
      if (file != nullptr) ABSL_RETURN_IF_ERROR(file->Sync());
      if (IsMountPoint(folder)) return absl::OkStatus();
    }
  }

  void Remove(const fs::path& path) override { unlink(path.c_str()); }

  absl::StatusOr<std::string> Read(const fs::path& path) override {
    std::error_code error;
    if (fs::is_other(path, error)) return Invalid("it is not a regular file");
    const auto file = PosixFile::Open(path, O_RDONLY);
    if (file == nullptr)
      return errno == ENOENT ? absl::NotFoundError(FileError().message()) : FileError();
    return file->ReadAll();
  }

  absl::StatusOr<fs::path> Resolve(const fs::path& path) override {
    std::error_code error;
    if (fs::is_directory(path, error)) return FileError(make_error_code(std::errc::is_a_directory));
    if (fs::is_other(path, error)) return Invalid("it is not a regular file");
    fs::path target = fs::absolute(path, error);
    // weakly_canonical would stop at a link whose file does not exist yet.
    for (int links = 0; !error; ++links) {
      if (std::error_code absent; !fs::is_symlink(target, absent)) break;
      if (links == kMaxLinks)
        return FileError(make_error_code(std::errc::too_many_symbolic_link_levels));
      target = target.parent_path() / fs::read_symlink(target, error);
    }
    if (error) return FileError(error);
    if (!target.has_filename()) return FileError(make_error_code(std::errc::is_a_directory));
    const fs::path folder = fs::weakly_canonical(target.parent_path(), error);
    if (error) return FileError(error);
    return folder / target.filename();
  }

  absl::StatusOr<std::shared_ptr<FileLock>> TryLock(const fs::path& path) override {
    ABSL_RETURN_IF_ERROR(MakeFoldersAbove(path));
    const fs::path lock = PosixLock::PathFor(path);
    for (int attempt = 1;; ++attempt) {
      // NFS locks only what is open for writing, but another user's file may only be readable.
      auto file = PosixFile::Open(lock, O_RDWR | O_CREAT | O_NOFOLLOW, kUsualMode);
      if (file == nullptr && errno == EACCES)
        file = PosixFile::Open(lock, O_RDONLY | O_CREAT | O_NOFOLLOW, kUsualMode);
      if (file == nullptr) return FileError();
      if (flock(file->descriptor(), LOCK_EX | LOCK_NB) != 0) {
        if (errno == EWOULDBLOCK) return nullptr;
        if (!IsUnsupportedCall() && errno != ENOLCK) return FileError();
      }
      // The previous holder may have removed the lock file after we opened it, and then we try
      // again. The attempts are limited, because some file systems have no stable inode numbers.
      if (file->IsAt(lock) || attempt == kMaxLockAttempts)
        return std::make_shared<PosixLock>(lock, std::move(file));
    }
  }

 private:
  static bool IsMountPoint(const fs::path& folder) {
    struct stat inner = {}, outer = {};
    return folder == folder.parent_path() || stat(folder.c_str(), &inner) != 0 ||
           stat(folder.parent_path().c_str(), &outer) != 0 || inner.st_dev != outer.st_dev;
  }

  absl::StatusOr<std::unique_ptr<PosixFile>> CreateWithMode(const fs::path& path,
                                                            mode_t mode) const {
    ABSL_RETURN_IF_ERROR(MakeFoldersAbove(path));
    auto file = PosixFile::Open(path, O_WRONLY | O_CREAT | O_EXCL, mode, syncs_);
    if (file == nullptr) return FileError();
    return file;
  }

  const bool syncs_;
};

}  // namespace

std::shared_ptr<FileSystem> SystemFiles() { return std::make_shared<PosixFiles>(/*syncs=*/true); }

std::shared_ptr<FileSystem> UnsyncedSystemFiles() {
  return std::make_shared<PosixFiles>(/*syncs=*/false);
}

}  // namespace temper
