#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace temper {

// Closes when destroyed.
class WritableFile {
 public:
  virtual ~WritableFile() = default;

  // Appends at least one of the bytes, and returns how many.
  virtual absl::StatusOr<size_t> Write(std::string_view bytes) = 0;
  // What has been written then survives a loss of power.
  virtual absl::Status Sync() = 0;
};

// Held until it is destroyed, or its process ends.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

// The file seam, for what must survive a crash. Errors need not name the file. Thread-safe.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Makes a file that does not exist yet, and the missing folders above it.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const std::filesystem::path& path) = 0;
  virtual absl::Status Rename(const std::filesystem::path& from,
                              const std::filesystem::path& to) = 0;
  // The name `path`, and those of the folders above it, then survive a loss of power.
  virtual absl::Status SyncFolderOf(const std::filesystem::path& path) = 0;
  virtual void Remove(const std::filesystem::path& path) = 0;
  virtual absl::StatusOr<std::string> Read(const std::filesystem::path& path) = 0;

  // The defaults of the rest suit a file system that has no links, permissions or locks.

  // The name to which every spelling of `path` and every link to it lead. No file need be there,
  // but a folder or a device is an error.
  virtual absl::StatusOr<std::filesystem::path> Resolve(const std::filesystem::path& path);
  // As Create, with the mode, owner and group of `original` if that exists.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> CreateLike(
      const std::filesystem::path& path, const std::filesystem::path& original);
  // Locks a resolved name against other callers in any process, whether or not a file has that
  // name. Returns null at once if the name is locked already.
  virtual absl::StatusOr<std::shared_ptr<FileLock>> TryLock(const std::filesystem::path& path);
};

std::shared_ptr<FileSystem> SystemFiles();
// The same without any sync, so nothing that it writes need survive a loss of power.
std::shared_ptr<FileSystem> UnsyncedSystemFiles();

// Whatever fails, and whenever the power does, `path` holds its old contents or all of `parts`.
// After success it holds the new ones for good. A file keeps its mode, a link is written through,
// and no other file changes. Errors name the file.
absl::Status ReplaceFile(FileSystem& files, const std::filesystem::path& path,
                         std::span<const std::string_view> parts);

// Shows before a long computation whether ReplaceFile could begin. It makes the missing folders,
// and changes no file.
absl::Status CheckReplaceable(FileSystem& files, const std::filesystem::path& path);

}  // namespace temper
