#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/records.h"
#include "repro/triage/triage.h"

namespace temper {

inline constexpr int kCampaignFormat = 1;
// After the SHA-1 of a corpus entry that a fuzzer made.
inline constexpr std::string_view kFuzzedEnding = ".fuzzed";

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
// may share a folder without locks, and any may be killed. A damaged file is no error: whatever
// reads it sets it aside in damaged/, and goes on with the rest.
class CampaignFolder {
 public:
  static absl::StatusOr<CampaignFolder> Open(std::filesystem::path root);
  // Refuses to begin a campaign where runs/ or inbox/ holds files of another kind.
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

  absl::Status AddToCorpus(std::string_view target, std::string_view contents) const;

  // Of those that a campaign added itself. Other files are the user's, and stay.
  absl::Status SetAsideEmptyEntries(std::string_view target) const;

  // The paths in damaged/.
  std::vector<std::string> ListDamaged() const;

  // Nothing if the file in the inbox has gone, or was damaged.
  absl::StatusOr<std::optional<FailingInput>> LoadWaiting(const std::filesystem::path& file) const;

  // A damaged or missing record is rebuilt from the finding's other files, if they allow that. Such
  // a record, and that of a damaged input, has no replays, so the next input that fails alike
  // replaces it.
  absl::StatusOr<std::optional<FindingRecord>> LoadFinding(std::string_view id) const;
  absl::StatusOr<std::vector<FindingRecord>> LoadFindings() const;
  // The inputs of the findings whose records cannot be rebuilt. No run can replay or close those.
  absl::StatusOr<std::vector<std::filesystem::path>> ListInputsWithoutRecord() const;
  // Returns the record that stands afterwards: an existing one stays if it is better, unless
  // `replace` says that it is out of date.
  absl::StatusOr<FindingRecord> Store(Dossier dossier, bool replace = false) const;
  absl::Status Update(const FindingRecord& record) const;

  // The oldest first.
  absl::StatusOr<std::vector<RunLog>> LoadRuns() const;
  absl::Status Save(const RunLog& log) const;

  // Adds what another folder has. Doing so twice changes nothing, and `other` is only read.
  absl::Status Merge(const CampaignFolder& other) const;

 private:
  explicit CampaignFolder(std::filesystem::path root)
      : root_(std::move(root)), damaged_(root_ / "damaged") {}

  // Copies a file of this campaign into damaged/, under a name that tells where it was.
  absl::Status KeepCopy(const std::filesystem::path& file, std::string_view contents) const;
  // Also removes the file.
  absl::Status SetAside(const std::filesystem::path& file, std::string_view contents) const;
  template <typename Record>
  absl::StatusOr<std::optional<Record>> LoadOrSetAside(const std::filesystem::path& file) const;
  absl::StatusOr<std::optional<FindingRecord>> RecoverFinding(std::string_view id,
                                                              std::string_view damaged) const;
  // The last step of storing a finding: writes its record, and removes the tensor files that its
  // case does not name.
  absl::Status Complete(const FindingRecord& record) const;
  absl::Status MergeFindings(const CampaignFolder& other) const;

  std::filesystem::path root_;
  // While this is merged into another folder, its damaged files are copied there and it stays as
  // is.
  std::filesystem::path damaged_;
  bool read_only_ = false;
};

// With a name that no other run has, on any machine.
RunLog NewRunLog();
double SecondsNow();

}  // namespace temper
