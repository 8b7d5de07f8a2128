#include "runtime/train/checkpoint_locks.h"

#include "runtime/base/status.h"

namespace temper {

absl::StatusOr<CheckpointLocks::LockedFile> CheckpointLocks::Lock(FileSystem& files,
                                                                  const std::filesystem::path& path,
                                                                  size_t max_locks) {
  const std::string context = path.string() + ": cannot write";
  ABSL_ASSIGN_OR_RETURN(const std::filesystem::path file, InContext(files.Resolve(path), context));
  if (const auto ours = std::ranges::find(locked_, file, &LockedFile::path);
      ours != locked_.end()) {
    locked_.splice(locked_.end(), locked_, ours);
    return locked_.back();
  }
  ABSL_ASSIGN_OR_RETURN(std::shared_ptr<FileLock> lock, InContext(files.TryLock(file), context));
  if (lock == nullptr)
    return WithReason(
        absl::FailedPreconditionError(absl::StrCat(
            path.string(), ": another trainer is using it; end that one, or choose another file")),
        reasons::kCheckpointInUse);
  // A lock that an unfinished save still shares stays in the list. Otherwise this trainer's next
  // save to that file would find the lock taken, and be refused.
  for (auto old = locked_.begin(); old != locked_.end() && locked_.size() >= max_locks;)
    old = old->lock.use_count() == 1 ? locked_.erase(old) : std::next(old);
  return locked_.emplace_back(file, std::move(lock));
}

}  // namespace temper
