#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "runtime/base/status.h"
#include "sanitizers/finding.h"

namespace temper {

// Whether the target's inputs are cases that it runs, rather than raw bytes.
bool RunsCases(std::string_view target);

struct StoredFinding {
  std::string id;
  std::string signature;
  std::string target;
  std::string sanitizer;
  std::filesystem::path input;  // A case file for the graph target, raw bytes for the others.
  std::filesystem::path report;
};

// Where a campaign keeps its state:
//   corpus/<target>/     inputs that reached new code
//   findings/<id>/       case.toml or input.bin, and report.txt
class CampaignFolder {
 public:
  explicit CampaignFolder(std::filesystem::path root) : root_(std::move(root)) {}

  std::filesystem::path Corpus(std::string_view target) const { return root_ / "corpus" / target; }
  absl::Status CreateCorpus(std::string_view target) const;
  absl::Status AddToCorpus(std::string_view target, std::string_view contents) const;

  // Where the `serial`-th process of this campaign is to leave a failing input.
  std::filesystem::path Artifact(uint32_t serial) const;
  // Files a finding under its signature, and removes the artifact. The smallest input is kept.
  absl::StatusOr<StoredFinding> Store(const Finding& finding, std::string_view target,
                                      std::string_view sanitizer,
                                      const std::filesystem::path& artifact) const;

 private:
  std::filesystem::path root_;
};

}  // namespace temper
