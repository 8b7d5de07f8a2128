#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/finding_files.h"
#include "fuzz/campaign/records.h"

namespace temper {

inline constexpr int kCampaignFormat = 1;
// The name of a corpus entry that a fuzzer made is its SHA-1 with this ending.
inline constexpr std::string_view kFuzzedEnding = ".fuzzed";

// The folder in which a campaign keeps its corpus, findings and run logs.
// docs/continuous-fuzzing.md lists the files.
//
// Any number of processes may share a folder without locks, and any of them may be killed. That is
// safe because each file is replaced whole, and either has one writer or is valid whichever writer
// wins. A damaged file is not an error: the call that reads it moves it to damaged/ ("sets it
// aside") and goes on.
class CampaignFolder {
 public:
  // Fails if `root` holds no campaign, or one of another format.
  static absl::StatusOr<CampaignFolder> Open(std::filesystem::path root);
  // Refuses to begin a campaign where runs/ or inbox/ holds files of another kind.
  static absl::StatusOr<CampaignFolder> OpenOrCreate(std::filesystem::path root);

  // A finding's id, which is a hash of its signature and names its folder.
  static std::string IdOf(std::string_view signature);
  // The record of the finding in whose folder `input` lies.
  static absl::StatusOr<FindingRecord> RecordBeside(const std::filesystem::path& input);
  // The sorted names in `folder`, without hidden and half-written files. A missing folder is empty.
  static std::vector<std::string> List(const std::filesystem::path& folder);

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path Corpus(std::string_view target) const { return root_ / "corpus" / target; }
  std::filesystem::path Inbox() const { return root_ / "inbox"; }
  std::filesystem::path Slow() const { return root_ / "slow"; }
  std::filesystem::path Damaged() const { return damaged_; }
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

  // Adds a seed to the target's corpus, unless the corpus has it already. The file is not synced,
  // since syncing a thousand seeds would delay the first run by many seconds.
  absl::Status AddToCorpus(std::string_view target, std::string_view contents) const;
  // Sets aside the empty corpus entries that a campaign wrote. Files that the user added stay.
  absl::Status SetAsideEmptyEntries(std::string_view target) const;

  // The paths of the files in damaged/.
  std::vector<std::string> ListDamaged() const;

  // Returns nothing if `file` has gone, or was damaged.
  absl::StatusOr<std::optional<FailingInput>> LoadFromInbox(
      const std::filesystem::path& file) const;

  // Returns nothing if there is no such finding. A damaged or missing record is rebuilt from the
  // finding's other files, if possible. A rebuilt record, and the record of a damaged input, counts
  // no replays, so that the next input with the same signature replaces it.
  absl::StatusOr<std::optional<FindingRecord>> LoadFinding(std::string_view id) const;
  absl::StatusOr<std::vector<FindingRecord>> LoadFindings() const;
  // The report of the oracle or the sanitizer, without the signature. Empty if the file is missing.
  std::string LoadDetails(const FindingRecord& record) const;
  // The inputs of findings whose records cannot be rebuilt. No run can replay or close these.
  absl::StatusOr<std::vector<std::filesystem::path>> ListInputsWithoutRecord() const;
  // Stores a finding, and returns the record that the folder has afterwards. A stored finding with
  // the same signature stays if its input is at least as good, unless `replace` is set.
  absl::StatusOr<FindingRecord> Store(FindingFiles files, bool replace = false) const;
  // Rewrites only the record of a stored finding.
  absl::Status Update(const FindingRecord& record) const;

  // Returns the run logs, the oldest first.
  absl::StatusOr<std::vector<RunLog>> LoadRuns() const;
  absl::Status Save(const RunLog& log) const;

  // Adds the corpus, findings and run logs of `other`, which is only read. Merging the same folder
  // again changes nothing.
  absl::Status Merge(const CampaignFolder& other) const;

 private:
  explicit CampaignFolder(std::filesystem::path root)
      : root_(std::move(root)), damaged_(root_ / "damaged") {}

  // Writes `contents` into damaged/, under a name that tells where `file` was.
  absl::Status CopyToDamaged(const std::filesystem::path& file, std::string_view contents) const;
  // As CopyToDamaged, and also removes `file`.
  absl::Status SetAside(const std::filesystem::path& file, std::string_view contents) const;
  template <typename Record>
  absl::StatusOr<std::optional<Record>> LoadOrSetAside(const std::filesystem::path& file) const;
  // Replaces a finding's record, whose file holds the text `damaged`, by a rebuilt record.
  absl::StatusOr<std::optional<FindingRecord>> RecoverFinding(std::string_view id,
                                                              std::string_view damaged) const;
  // Writes a finding's record, and removes the tensor files that its case does not name.
  absl::Status FinishStoring(const FindingRecord& record) const;
  absl::Status MergeFindings(const CampaignFolder& other) const;

  std::filesystem::path root_;
  // The source of a merge is read-only, and its damaged files are copied to the destination's
  // damaged/ instead of its own.
  std::filesystem::path damaged_;
  bool read_only_ = false;
};

}  // namespace temper
