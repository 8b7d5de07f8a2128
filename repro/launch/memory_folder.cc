#include "repro/launch/memory_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"

namespace temper {
namespace {

constexpr std::string_view kMemoryFolderPrefix = "temper-in-memory-";

std::filesystem::path ParentOfMemoryFolders() {
  std::error_code error;
  return access("/dev/shm", W_OK | X_OK) == 0 ? "/dev/shm"
                                              : std::filesystem::temp_directory_path(error);
}

// Returns a descriptor that holds the folder's lock, or -1 if the folder is held, gone, or another
// user's.
int TryToLockFolder(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return -1;
  struct stat status = {};
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &status) == 0 &&
      status.st_uid == geteuid() && status.st_nlink > 0)
    return descriptor;
  close(descriptor);
  return -1;
}

}  // namespace

absl::StatusOr<MemoryFolder> MemoryFolder::Create() {
  static std::once_flag first_use;
  std::call_once(first_use, RemoveAbandoned);
  const std::filesystem::path parent = ParentOfMemoryFolders();
  // Another process may take a new folder for an abandoned one before it is locked.
  constexpr int kAttempts = 3;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::string path = parent / absl::StrCat(kMemoryFolderPrefix, "XXXXXX");
    if (mkdtemp(path.data()) == nullptr) break;
    if (const int lock = TryToLockFolder(path); lock >= 0) return MemoryFolder(lock, path);
    rmdir(path.c_str());
  }
  return absl::UnavailableError(absl::StrCat("cannot make a folder in ", parent.string()));
}

void MemoryFolder::RemoveAbandoned() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(ParentOfMemoryFolders(), error), end;
       !error && entry != end; entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(kMemoryFolderPrefix)) continue;
    const MemoryFolder removed(TryToLockFolder(entry->path()), entry->path());
  }
}

MemoryFolder::~MemoryFolder() {
  if (lock_ < 0) return;
  std::error_code error;
  std::filesystem::remove_all(path_, error);
  close(lock_);
}

absl::Status MemoryFolder::Write(const std::filesystem::path& name,
                                 std::string_view contents) const {
  const std::filesystem::path path = path_ / name;
  std::error_code error;
  if (name.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? absl::OkStatus() : absl::UnavailableError("cannot write " + path.string());
}

}  // namespace temper
