#pragma once

#include <map>
#include <mutex>
#include <set>

#include "runtime/base/file_system.h"
#include "runtime/base/threading.h"
#include "sanitizers/seams/fault_injector.h"

namespace temper {

// An implementation of the file seam in memory. Long writes are only partly accepted. Every call
// that touches the disk is a scheduling point and can be made to fail. After each call, the object
// notes what a loss of power could leave behind. Thread-safe, but TSan does not take its calls as
// ordering the threads.
class SimFiles final : public FileSystem {
 public:
  SimFiles(std::shared_ptr<FaultInjector> faults, std::shared_ptr<Threading> threading)
      : faults_(std::move(faults)), threading_(std::move(threading)) {}

  // Returns every content that a reader could have found at `path` so far, also after a loss of
  // power.
  std::set<std::string> PossibleContents(const std::filesystem::path& path) const;
  // Returns the contents of the files that were renamed to `path`, the first one first.
  std::vector<std::string> Versions(const std::filesystem::path& path) const;
  // Whether the whole file at `path` would survive a loss of power now.
  bool IsDurable(const std::filesystem::path& path) const;
  size_t files() const;

  absl::StatusOr<std::unique_ptr<WritableFile>> Create(const std::filesystem::path& path) override;
  absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to) override;
  absl::Status SyncFolderOf(const std::filesystem::path& path) override;
  void Remove(const std::filesystem::path& path) override;
  absl::StatusOr<std::string> Read(const std::filesystem::path& path) override;
  absl::StatusOr<std::shared_ptr<FileLock>> TryLock(const std::filesystem::path& path) override;

 private:
  class File;
  struct Contents {
    std::string bytes;
    size_t synced = 0;
    // A file only grows, so each content that could have been found is a prefix, kept as its
    // length.
    std::map<std::filesystem::path, std::set<size_t>> lengths_at;
  };
  using Names = std::map<std::filesystem::path, std::shared_ptr<Contents>>;

  absl::Status Call(absl::FunctionRef<absl::Status()> effect);

  const std::shared_ptr<FaultInjector> faults_;
  const std::shared_ptr<Threading> threading_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Contents>> all_;
  Names names_;
  Names durable_names_;
  std::map<std::filesystem::path, std::vector<const Contents*>> renamed_to_;
  std::map<std::filesystem::path, std::weak_ptr<FileLock>> locks_;
};

}  // namespace temper
