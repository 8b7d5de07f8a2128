#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"

#include "fuzz/campaign/fuzzer_process.h"
#include "kernels/testing/random.h"

namespace temper {

// One target's corpus. Each fuzzer process starts from a random sample of it. An input that the
// process adds is kept if it has a feature (libFuzzer's unit of coverage) that no process of this
// run has had before. This class is thread-safe.
class Corpus {
 public:
  explicit Corpus(std::filesystem::path folder) : folder_(std::move(folder)) { ListEntries(); }

  int64_t size() const;
  // Picks up the entries that have been added to the folder by other means.
  void Refresh();

  // Copies up to `count` random entries into the fuzzer's seeds.
  absl::Status CopySample(int64_t count, Random& random, const FuzzerFolder& fuzzer);
  // Leaves a failing input out of later samples, since it would end every process that loads it.
  void Exclude(std::string_view contents);

  // Moves the fuzzer's useful new inputs into the corpus, and returns how many features were new.
  // Unless the process has `ended`, it leaves files that may still be being written.
  absl::StatusOr<int64_t> CollectNewInputs(const FuzzerFolder& fuzzer, const std::string& sanitizer,
                                           bool ended);
  // Removes from a large corpus the entries that added no feature to the smaller entries in the
  // fuzzer's sample, and returns their number. The process must have run all its seeds, which
  // libFuzzer does in order of size. Only entries that fuzzers made are removed.
  int64_t Prune(const FuzzerFolder& fuzzer);

 private:
  void ListEntries();

  const std::filesystem::path folder_;
  mutable std::mutex mutex_;
  std::vector<std::string> names_;
  absl::Time refreshed_;
  std::set<std::string> excluded_;                                 // Hashes of the contents.
  std::map<std::string, absl::flat_hash_set<uint32_t>> features_;  // By sanitizer.
};

}  // namespace temper
