#pragma once

#include <filesystem>
#include <list>
#include <memory>

#include "runtime/base/file_system.h"

namespace temper {

// The checkpoint files that one trainer has locked against all others. Not thread-safe.
class CheckpointLocks {
 public:
  // Each lock takes a file descriptor, so beyond this many the least recently used is released.
  static constexpr size_t kMaxLocks = 32;

  struct LockedFile {
    std::filesystem::path path;      // The same for every spelling and link.
    std::shared_ptr<FileLock> lock;  // A copy keeps the file locked after the trainer has gone.
  };

  // Fails with reasons::kCheckpointInUse if another trainer has the file.
  absl::StatusOr<LockedFile> Lock(FileSystem& files, const std::filesystem::path& path);

 private:
  std::list<LockedFile> locked_;  // From the least to the most recently used.
};

}  // namespace temper
