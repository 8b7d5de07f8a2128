#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/records.h"
#include "repro/triage/triage.h"

namespace temper {

inline constexpr int kCampaignFormat = 1;

// A finding with all its files.
struct Dossier {
  static Dossier Of(const Triaged& triaged, std::string target);
  static Dossier OfBytes(const FailingInput& failing);

  FindingRecord record;
  std::optional<Case> c;
  std::string bytes;  // The input, if it is no case.
  std::string details;
  std::string trace;
};

// Where a campaign keeps its state; docs/continuous-fuzzing.md lists the files. Each is replaced
// whole, and either has one writer or is sound whichever writer wins. So any number of processes
// may share a folder without locks, and any may be killed.
class CampaignFolder {
 public:
  static absl::StatusOr<CampaignFolder> Open(std::filesystem::path root);
  static absl::StatusOr<CampaignFolder> OpenOrCreate(std::filesystem::path root);

  static std::string IdOf(std::string_view signature);
  // Of the finding that `input` belongs to.
  static absl::StatusOr<FindingRecord> RecordBeside(const std::filesystem::path& input);
  // The finished files in a folder, by name. None if it is missing.
  static std::vector<std::string> List(const std::filesystem::path& folder);

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path Corpus(std::string_view target) const { return root_ / "corpus" / target; }
  std::filesystem::path Inbox() const { return root_ / "inbox"; }
  std::filesystem::path Slow() const { return root_ / "slow"; }
  std::filesystem::path FolderOf(std::string_view id) const { return root_ / "findings" / id; }
  std::filesystem::path InputOf(const FindingRecord& record) const {
    return FolderOf(record.id) / record.input;
  }
  std::filesystem::path ReportOf(const FindingRecord& record) const {
    return FolderOf(record.id) / "report.txt";
  }
  std::filesystem::path TraceOf(const FindingRecord& record) const {
    return FolderOf(record.id) / "trace.txt";
  }

  absl::Status AddToCorpus(std::string_view target, std::string_view contents) const;

  absl::StatusOr<std::optional<FindingRecord>> LoadFinding(std::string_view id) const;
  absl::StatusOr<std::vector<FindingRecord>> LoadFindings() const;
  // Returns the record that stands afterwards: an existing one stays if it is better, unless
  // `replace` says that it is out of date.
  absl::StatusOr<FindingRecord> Store(Dossier dossier, bool replace = false) const;
  absl::Status Update(const FindingRecord& record) const;

  // The oldest first.
  absl::StatusOr<std::vector<RunLog>> LoadRuns() const;
  absl::Status Save(const RunLog& log) const;

  // Adds what another folder has. Doing so twice changes nothing.
  absl::Status Merge(const CampaignFolder& other) const;

 private:
  explicit CampaignFolder(std::filesystem::path root) : root_(std::move(root)) {}

  std::filesystem::path root_;
};

// With a name that no other run has, on any machine.
RunLog NewRunLog();
double SecondsNow();

}  // namespace temper
