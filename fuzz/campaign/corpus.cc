#include "fuzz/campaign/corpus.h"

#include <unistd.h>

#include <cstring>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"

#include "fuzz/campaign/campaign_folder.h"
#include "repro/case/content_hash.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPruneAbove = 1000;
// How often the folder is listed again, to pick up entries from other runs that share it.
constexpr absl::Duration kRefreshInterval = absl::Seconds(30);

// Adds the features that `file` lists to `known`, and returns how many were new.
int64_t AddFeatures(const fs::path& file, absl::flat_hash_set<uint32_t>& known) {
  const std::string bytes = ReadFile(file).value_or("");
  std::vector<uint32_t> features(bytes.size() / sizeof(uint32_t));
  if (!features.empty())
    std::memcpy(features.data(), bytes.data(), features.size() * sizeof(uint32_t));
  const size_t before = known.size();
  known.insert(features.begin(), features.end());
  return static_cast<int64_t>(known.size() - before);
}

}  // namespace

void Corpus::Refresh() {
  const std::scoped_lock lock(mutex_);
  ListEntries();
}

void Corpus::ListEntries() {
  names_ = CampaignFolder::List(folder_);
  refreshed_ = absl::Now();
}

int64_t Corpus::size() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(names_);
}

absl::Status Corpus::CopySample(int64_t count, Random& random, const FuzzerFolder& fuzzer) {
  const std::scoped_lock lock(mutex_);
  if (absl::Now() > refreshed_ + kRefreshInterval) ListEntries();
  for (int64_t index = 0; index < std::min(count, std::ssize(names_)); ++index) {
    std::swap(names_[index], names_[random.Between(index, std::ssize(names_) - 1)]);
    // Another run may have pruned the entry.
    const absl::StatusOr<std::string> contents = ReadFile(folder_ / names_[index], kMaxCaseBytes);
    if (contents.ok() && !excluded_.contains(ContentHash(*contents)))
      ABSL_RETURN_IF_ERROR(WriteScratchFile(fuzzer.seeds() / names_[index], *contents));
  }
  return absl::OkStatus();
}

void Corpus::Exclude(std::string_view contents) {
  const std::scoped_lock lock(mutex_);
  excluded_.insert(ContentHash(contents));
}

absl::StatusOr<int64_t> Corpus::CollectNewInputs(const FuzzerFolder& fuzzer,
                                                 const std::string& sanitizer, bool ended) {
  const std::scoped_lock lock(mutex_);
  absl::flat_hash_set<uint32_t>& known = features_[sanitizer];
  // A file of features that has no new input of the same name describes a seed.
  const std::vector<std::string> described = CampaignFolder::List(fuzzer.features());
  const std::vector<std::string> discovered = CampaignFolder::List(fuzzer.new_inputs());
  for (const std::string& name : described) {
    if (!std::ranges::binary_search(discovered, name)) AddFeatures(fuzzer.features() / name, known);
  }
  int64_t gained = 0;
  for (const std::string& name : discovered) {
    std::error_code error;
    const auto age =
        fs::file_time_type::clock::now() - fs::last_write_time(fuzzer.new_inputs() / name, error);
    if (!ended && age < std::chrono::seconds(1)) continue;
    if (const int64_t fresh = AddFeatures(fuzzer.features() / name, known); fresh > 0) {
      gained += fresh;
      const fs::path entry = folder_ / absl::StrCat(name, kFuzzedEnding);
      if (FileSize(entry).ok()) continue;
      ABSL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(fuzzer.new_inputs() / name));
      if (contents.empty()) continue;  // The fuzzer was stopped as it opened the file.
      ABSL_RETURN_IF_ERROR(WriteFile(entry, contents));
      names_.push_back(entry.filename());
    }
    fs::remove(fuzzer.new_inputs() / name, error);
    fs::remove(fuzzer.features() / name, error);
  }
  return gained;
}

int64_t Corpus::Prune(const FuzzerFolder& fuzzer) {
  const std::scoped_lock lock(mutex_);
  if (names_.size() <= kPruneAbove) return 0;
  std::set<std::string> pruned;
  for (const std::string& name : CampaignFolder::List(fuzzer.seeds())) {
    std::string_view hash = name;
    // FindLostCorpora would report a corpus that shrinks by half, so at most a quarter goes at
    // once.
    if (pruned.size() >= names_.size() / 4) break;
    if (absl::ConsumeSuffix(&hash, kFuzzedEnding) && !FileSize(fuzzer.features() / hash).ok() &&
        unlink((folder_ / name).c_str()) == 0)
      pruned.insert(name);
  }
  std::erase_if(names_, [&](const std::string& name) { return pruned.contains(name); });
  return std::ssize(pruned);
}

}  // namespace temper
