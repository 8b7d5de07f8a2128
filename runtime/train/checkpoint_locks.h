#pragma once

#include <filesystem>
#include <list>
#include <memory>

#include "runtime/base/file_system.h"

namespace temper {

// The checkpoint files that one trainer has locked against all others. Not thread-safe.
class CheckpointLocks {
 public:
  struct LockedFile {
    std::filesystem::path path;      // The same for every spelling and link.
    std::shared_ptr<FileLock> lock;  // A copy keeps the file locked after the trainer has gone.
  };

  // Fails with reasons::kCheckpointInUse if another trainer has the file. Beyond `max_locks`, the
  // least recently used locks are released.
  absl::StatusOr<LockedFile> Lock(FileSystem& files, const std::filesystem::path& path,
                                  size_t max_locks);

 private:
  std::list<LockedFile> locked_;  // From the least to the most recently used.
};

}  // namespace temper
