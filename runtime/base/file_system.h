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

// The file seam, for what must survive a crash. Errors need not name the file. Thread-safe.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Empties a file that exists, and makes missing folders.
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> Create(
      const std::filesystem::path& path) = 0;
  virtual absl::Status Rename(const std::filesystem::path& from,
                              const std::filesystem::path& to) = 0;
  // The names in the folder that holds `path` then survive a loss of power.
  virtual absl::Status SyncFolderOf(const std::filesystem::path& path) = 0;
  virtual void Remove(const std::filesystem::path& path) = 0;
  virtual absl::StatusOr<std::string> Read(const std::filesystem::path& path) = 0;
};

std::shared_ptr<FileSystem> SystemFiles();

// Whatever fails, and whenever the power does, `path` holds its old contents or all of `parts`.
// After success it holds the new ones for good. Errors name the file.
absl::Status ReplaceFile(FileSystem& files, const std::filesystem::path& path,
                         std::span<const std::string_view> parts);

}  // namespace temper
