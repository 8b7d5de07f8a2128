#include "runtime/base/file_system.h"

#include <random>

#include "absl/status/status_macros.h"

#include "runtime/base/status.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

// Returns a temporary name beside `target` for its next contents. The name is random, because
// writers on several machines may share the folder and have the same process id.
fs::path PartialName(const fs::path& target) {
  constexpr size_t kMaxStem = 200;  // The whole name may have 255 bytes.
  return target.parent_path() / absl::StrCat(target.filename().string().substr(0, kMaxStem),
                                             ".partial", std::random_device()());
}

absl::Status WriteAndSync(std::unique_ptr<WritableFile> file,
                          std::span<const std::string_view> parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      ABSL_ASSIGN_OR_RETURN(const size_t written, file->Write(part));
      part.remove_prefix(written);
    }
  }
  return file->Sync();
}

absl::Status Replace(FileSystem& files, const fs::path& path,
                     std::span<const std::string_view> parts) {
  ABSL_ASSIGN_OR_RETURN(const fs::path target, files.Resolve(path));
  const fs::path partial = PartialName(target);
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<WritableFile> file, files.CreateLike(partial, target));
  absl::Status status = WriteAndSync(std::move(file), parts);
  if (status.ok()) status = files.Rename(partial, target);
  if (status.ok()) return files.SyncFolderOf(target);
  files.Remove(partial);
  return status;
}

absl::Status CreateAndRemovePartial(FileSystem& files, const fs::path& path) {
  ABSL_ASSIGN_OR_RETURN(const fs::path target, files.Resolve(path));
  const fs::path partial = PartialName(target);
  ABSL_RETURN_IF_ERROR(files.Create(partial).status());
  files.Remove(partial);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<fs::path> FileSystem::Resolve(const fs::path& path) {
  return path.lexically_normal();
}

absl::StatusOr<std::unique_ptr<WritableFile>> FileSystem::CreateLike(const fs::path& path,
                                                                     const fs::path& /*original*/) {
  return Create(path);
}

absl::StatusOr<std::shared_ptr<FileLock>> FileSystem::TryLock(const fs::path& /*path*/) {
  return std::make_shared<FileLock>();
}

absl::Status ReplaceFile(FileSystem& files, const fs::path& path,
                         std::span<const std::string_view> parts) {
  return InContext(Replace(files, path, parts), path.string() + ": cannot write");
}

absl::Status CheckReplaceable(FileSystem& files, const fs::path& path) {
  return InContext(CreateAndRemovePartial(files, path), path.string() + ": cannot write");
}

}  // namespace temper
