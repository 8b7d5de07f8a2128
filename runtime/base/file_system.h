#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Writing files so that they survive a crash. Checkpoints go through the FileSystem in
// RuntimeOptions::files, so a program can store them elsewhere, and a test can simulate a failing
// disk. Most programs need nothing from this header.
namespace temper {

// A new file that is open for writing. One thread at a time uses it. Destroying it closes the file.
class WritableFile {
 public:
  virtual ~WritableFile() = default;

  // Appends a prefix of `bytes`, which is not empty, and returns its length, which is at least 1.
  virtual absl::StatusOr<size_t> Write(std::string_view bytes) = 0;
  // Returns once all that has been written would survive a loss of power.
  virtual absl::Status Sync() = 0;
};

// A lock on a file's name. It is held until this object is destroyed or its process ends.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

// The file seam. An implementation must be thread-safe. Its errors need not name the file, since
// callers add that.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Creates a file, and the missing folders above it. Fails if the file exists.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const std::filesystem::path& path) = 0;
  // Renames a file, and atomically replaces any file at `to`.
  virtual absl::Status Rename(const std::filesystem::path& from,
                              const std::filesystem::path& to) = 0;
  // Returns once the name `path`, and the names of the folders above it, would survive a loss of
  // power.
  virtual absl::Status SyncFolderOf(const std::filesystem::path& path) = 0;
  // Removes a file if it can. Failure is not reported.
  virtual void Remove(const std::filesystem::path& path) = 0;
  // Returns the whole contents of a file.
  virtual absl::StatusOr<std::string> Read(const std::filesystem::path& path) = 0;

  // The remaining methods have defaults that suit a file system without links, permissions or
  // locks.

  // Returns the one name to which every spelling of `path`, and every link to it, leads. The file
  // need not exist, but a folder or a device is an error.
  virtual absl::StatusOr<std::filesystem::path> Resolve(const std::filesystem::path& path);
  // Does what Create does, and copies the mode, owner and group of `original` if that exists.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> CreateLike(
      const std::filesystem::path& path, const std::filesystem::path& original);
  // Locks a resolved name against other callers in any process, whether or not a file has that
  // name. Returns null at once if the name is locked already.
  virtual absl::StatusOr<std::shared_ptr<FileLock>> TryLock(const std::filesystem::path& path);
};

// Returns the operating system's files. Its methods fail with Unavailable if the disk is full or
// broken, and otherwise with InvalidArgument.
std::shared_ptr<FileSystem> SystemFiles();
// Returns the same files without any syncing, so a loss of power may lose what was written.
std::shared_ptr<FileSystem> UnsyncedSystemFiles();

// Replaces the file at `path` by the concatenation of `parts`. Whatever fails, and whenever the
// power does, `path` holds either its old contents or all the new ones. After success the new ones
// survive a loss of power. A file keeps its mode, a link is written through, and no other file
// changes. An error is that of `files`, with the file's name before it. Thread-safe.
absl::Status ReplaceFile(FileSystem& files, const std::filesystem::path& path,
                         std::span<const std::string_view> parts);

// Checks, before a long computation, that ReplaceFile could create its temporary file. It creates
// the missing folders, changes no file, and fails as ReplaceFile does. Thread-safe.
absl::Status CheckReplaceable(FileSystem& files, const std::filesystem::path& path);

}  // namespace temper
