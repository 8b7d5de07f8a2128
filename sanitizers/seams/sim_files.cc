#include "sanitizers/seams/sim_files.h"

#include "absl/status/status_macros.h"

#include "runtime/base/status.h"
#include "sanitizers/config/ignored_by_tsan.h"

namespace temper {

class SimFiles::File final : public WritableFile {
 public:
  File(SimFiles& disk, Contents& contents) : disk_(disk), contents_(contents) {}

  absl::StatusOr<size_t> Write(std::string_view bytes) override {
    constexpr size_t kShortWrite = 256;
    // The bytes are copied outside Call, so that TSan sees the read.
    const std::string taken(bytes.substr(0, std::max(kShortWrite, bytes.size() * 7 / 8)));
    ABSL_RETURN_IF_ERROR(disk_.Call([&] {
      contents_.bytes += taken;
      return absl::OkStatus();
    }));
    return taken.size();
  }

  absl::Status Sync() override {
    return disk_.Call([&] {
      contents_.synced = contents_.bytes.size();
      return absl::OkStatus();
    });
  }

 private:
  SimFiles& disk_;
  Contents& contents_;
};

// Applies `effect`, and notes two states of each file: all of its bytes, and only the synced bytes.
// A new name may reach the disk at any time, but data is sure to be there only once it is synced.
absl::Status SimFiles::Call(absl::FunctionRef<absl::Status()> effect) {
  AtomicCounter(*threading_).Load();  // A scheduling point.
  ABSL_RETURN_IF_ERROR(faults_->Pass(Fault::At::kFile));
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  absl::Status status = effect();
  for (const auto& [name, contents] : names_)
    contents->lengths_at[name].insert({contents->synced, contents->bytes.size()});
  return status;
}

absl::StatusOr<std::unique_ptr<WritableFile>> SimFiles::Create(const std::filesystem::path& path) {
  Contents* contents = nullptr;
  ABSL_RETURN_IF_ERROR(Call([&] {
    contents = (names_[path] = all_.emplace_back(std::make_shared<Contents>())).get();
    return absl::OkStatus();
  }));
  return std::make_unique<File>(*this, *contents);
}

absl::Status SimFiles::Rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  return Call([&] {
    if (!names_.contains(from)) return Invalid("No such file");
    names_[to] = names_.extract(from).mapped();
    renamed_to_[to].push_back(names_[to].get());
    return absl::OkStatus();
  });
}

absl::Status SimFiles::SyncFolderOf(const std::filesystem::path& /*path*/) {
  return Call([&] {
    durable_names_ = names_;
    return absl::OkStatus();
  });
}

void SimFiles::Remove(const std::filesystem::path& path) {
  Call([&] {
    names_.erase(path);
    return absl::OkStatus();
  }).IgnoreError();
}

absl::StatusOr<std::string> SimFiles::Read(const std::filesystem::path& path) {
  std::string bytes;
  ABSL_RETURN_IF_ERROR(Call([&] {
    const auto found = names_.find(path.lexically_normal());
    if (found == names_.end()) return absl::NotFoundError("No such file");
    bytes = found->second->bytes;
    return absl::OkStatus();
  }));
  return bytes;
}

absl::StatusOr<std::shared_ptr<FileLock>> SimFiles::TryLock(const std::filesystem::path& path) {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  if (!locks_[path].expired()) return nullptr;
  auto taken = std::make_shared<FileLock>();
  locks_[path] = taken;
  return taken;
}

std::set<std::string> SimFiles::PossibleContents(const std::filesystem::path& path) const {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  std::set<std::string> found;
  for (const std::shared_ptr<Contents>& contents : all_) {
    for (const size_t length : contents->lengths_at[path])
      found.insert(contents->bytes.substr(0, length));
  }
  return found;
}

std::vector<std::string> SimFiles::Versions(const std::filesystem::path& path) const {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> versions;
  if (const auto found = renamed_to_.find(path); found != renamed_to_.end()) {
    for (const Contents* contents : found->second) versions.push_back(contents->bytes);
  }
  return versions;
}

bool SimFiles::IsDurable(const std::filesystem::path& path) const {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  const auto found = durable_names_.find(path);
  return found != durable_names_.end() && found->second->synced == found->second->bytes.size();
}

size_t SimFiles::files() const {
  const IgnoredByTsan ignored_by_tsan;
  const std::scoped_lock lock(mutex_);
  return names_.size();
}

}  // namespace temper
