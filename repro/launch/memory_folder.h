#pragma once

#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace temper {

// A new, private folder for files that live for a moment: in /dev/shm, or else under TMPDIR.
// Destroying this object removes the folder.
//
// The object holds a lock on its folder, which the system releases if the process dies. Each
// process that makes such a folder first removes those of its user that nobody holds.
class MemoryFolder {
 public:
  // Fails with Unavailable.
  static absl::StatusOr<MemoryFolder> Create();
  // Removes the folders that dead processes have left.
  static void RemoveAbandoned();

  MemoryFolder(MemoryFolder&& other) noexcept
      : lock_(std::exchange(other.lock_, -1)), path_(std::move(other.path_)) {}
  MemoryFolder& operator=(MemoryFolder&&) = delete;
  ~MemoryFolder();

  const std::filesystem::path& path() const { return path_; }
  // Writes a file in place, and makes the folders above it. Fails with Unavailable.
  absl::Status Write(const std::filesystem::path& name, std::string_view contents) const;

 private:
  MemoryFolder(int lock, std::filesystem::path path) : lock_(lock), path_(std::move(path)) {}

  int lock_;
  std::filesystem::path path_;
};

}  // namespace temper
