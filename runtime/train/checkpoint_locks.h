#pragma once

#include <list>

#include "runtime/base/file_system.h"

namespace temper {

// The checkpoint files that one trainer has locked against all others. Not thread-safe.
class CheckpointLocks {
 public:
  // Each lock takes a descriptor, so a trainer that saves to ever new files gives up the oldest.
  static constexpr size_t kMaxLocks = 32;

  struct LockedFile {
    std::filesystem::path path;      // The same for every spelling and link.
    std::shared_ptr<FileLock> lock;  // A copy keeps the file locked after the trainer has gone.
  };

  // Gives FailedPrecondition if another trainer has the file.
  absl::StatusOr<LockedFile> Lock(FileSystem& files, const std::filesystem::path& path);

 private:
  std::list<LockedFile> locked_;  // The one that was used last comes last.
};

}  // namespace temper
