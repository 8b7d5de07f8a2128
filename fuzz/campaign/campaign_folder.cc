#include "fuzz/campaign/campaign_folder.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

#include "fuzz/campaign/recovery.h"
#include "fuzz/campaign/targets.h"
#include "repro/case/content_hash.h"
#include "runtime/base/file.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRecordFile = "finding.json";
constexpr std::string_view kSeedPrefix = "seed-";

template <typename Record>
absl::StatusOr<Record> LoadRecord(const fs::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return InContext(FromJson<Record>(text), path.string());
}

// Of two inputs for one signature, the better one reproduces, is a case, and is smaller.
bool IsBetter(const FindingRecord& a, const FindingRecord& b) {
  const auto merit = [](const FindingRecord& r) {
    return std::tuple(r.failures > 0, r.runs > 0, r.is_case(), r.minimal, -r.input_bytes);
  };
  return merit(a) > merit(b);
}

absl::Status Copy(const fs::path& from, const fs::path& to) {
  ABSL_ASSIGN_OR_RETURN(const std::string contents, ReadFile(from));
  return WriteFile(to, contents);
}

absl::Status CopyMissing(const fs::path& from, const fs::path& to) {
  for (const std::string& name : CampaignFolder::List(from)) {
    if (std::error_code error; fs::is_directory(from / name, error)) {
      ABSL_RETURN_IF_ERROR(CopyMissing(from / name, to / name));
    } else if (FileSize(to / name).value_or(0) == 0) {
      ABSL_RETURN_IF_ERROR(Copy(from / name, to / name));
    }
  }
  return absl::OkStatus();
}

// Whether `name` is a tensor file that the case does not refer to. Such files are neither kept nor
// copied, because they may hold the weights of a user's model.
bool IsTensorOfAnotherCase(std::string_view name, std::string_view case_text) {
  return name.starts_with("tensor-") && !absl::StrContains(case_text, name);
}

// Copies a finding's files, except its record. The input comes last, so that a reader who finds the
// input also finds the other files.
absl::Status CopyFinding(const fs::path& input, const fs::path& to) {
  const std::string text = ReadFile(input).value_or("");
  for (const std::string& name : CampaignFolder::List(input.parent_path())) {
    if (name != kRecordFile && name != input.filename() && !IsTensorOfAnotherCase(name, text))
      ABSL_RETURN_IF_ERROR(Copy(input.parent_path() / name, to / name));
  }
  return Exists(input) ? Copy(input, to / input.filename()) : absl::OkStatus();
}

std::optional<fs::path> InputIn(const fs::path& folder) {
  for (const char* name : {"case.toml", "input.bin"}) {
    if (Exists(folder / name)) return folder / name;
  }
  return std::nullopt;
}

std::optional<FindingRecord> RebuildMissingRecord(const fs::path& folder) {
  return InputIn(folder) ? RebuildRecord(folder) : std::nullopt;
}

// Run logs are named after a time and a random number, and the inbox's files after a hash.
bool IsRecordName(std::string_view name) {
  return absl::ConsumeSuffix(&name, ".json") && name.size() >= 8 &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isxdigit(c) || c == '-'; });
}

absl::Status CheckNoForeignFiles(const fs::path& root) {
  for (const char* folder : {"runs", "inbox"}) {
    for (const std::string& name : CampaignFolder::List(root / folder)) {
      if (!IsRecordName(name))
        return Invalid(root.string(), " is no campaign, and ", (root / folder / name).string(),
                       " is a file of another kind; choose another --dir");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CampaignFolder> CampaignFolder::Open(fs::path root) {
  if (!Exists(root / "format"))
    return Invalid(root.string(), " holds no campaign; `temper fuzz --dir` makes one");
  ABSL_ASSIGN_OR_RETURN(const std::string format, ReadFile(root / "format", 100));
  const bool is_damaged = IsBlank(format) && Exists(root / "runs");
  if (!is_damaged && absl::StripAsciiWhitespace(format) != absl::StrCat(kCampaignFormat))
    return Invalid(root.string(), ": this release reads campaigns of format ", kCampaignFormat,
                   ", got ", absl::StripAsciiWhitespace(format));
  return CampaignFolder(std::move(root));
}

absl::StatusOr<CampaignFolder> CampaignFolder::OpenOrCreate(fs::path root) {
  const absl::StatusOr<std::string> format = ReadFile(root / "format", 100);
  if (format.ok() ? IsBlank(*format) : !Exists(root / "format")) {
    ABSL_RETURN_IF_ERROR(CheckNoForeignFiles(root));
    if (format.ok())
      ABSL_RETURN_IF_ERROR(CampaignFolder(root).CopyToDamaged(root / "format", *format));
    ABSL_RETURN_IF_ERROR(WriteFile(root / "format", absl::StrCat(kCampaignFormat, "\n")));
  }
  return Open(std::move(root));
}

absl::StatusOr<FindingRecord> CampaignFolder::RecordBeside(const fs::path& input) {
  const fs::path path = input.parent_path() / kRecordFile;
  if (!Exists(path)) {
    if (std::optional<FindingRecord> rebuilt = RebuildMissingRecord(input.parent_path()))
      return *std::move(rebuilt);
  }
  return LoadRecord<FindingRecord>(path);
}

std::string CampaignFolder::IdOf(std::string_view signature) {
  return ShortHash(signature) +
         ShortHash(std::string(signature.rbegin(), signature.rend())).substr(0, 4);
}

std::vector<std::string> CampaignFolder::List(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (!name.starts_with('.') && !absl::StrContains(name, ".partial"))
      names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

absl::Status CampaignFolder::CopyToDamaged(const fs::path& file, std::string_view contents) const {
  const std::string place =
      absl::StrReplaceAll(file.lexically_relative(root_).string(), {{"/", "-"}});
  const fs::path copy = damaged_ / absl::StrCat(place, ".", ShortHash(contents));
  return Exists(copy) ? absl::OkStatus() : WriteFile(copy, contents);
}

absl::Status CampaignFolder::SetAside(const fs::path& file, std::string_view contents) const {
  ABSL_RETURN_IF_ERROR(CopyToDamaged(file, contents));
  if (!read_only_) unlink(file.c_str());
  return absl::OkStatus();
}

template <typename Record>
absl::StatusOr<std::optional<Record>> CampaignFolder::LoadOrSetAside(const fs::path& file) const {
  if (file.extension() != ".json") return std::nullopt;
  const absl::StatusOr<std::string> text = ReadFile(file);
  if (!text.ok() && !Exists(file)) return std::nullopt;  // Another process has dealt with it.
  ABSL_RETURN_IF_ERROR(text.status());
  if (absl::StatusOr<Record> record = FromJson<Record>(*text); record.ok())
    return *std::move(record);
  ABSL_RETURN_IF_ERROR(SetAside(file, *text));
  return std::nullopt;
}

std::vector<std::string> CampaignFolder::ListDamaged() const {
  std::vector<std::string> paths = List(damaged_);
  for (std::string& name : paths) name = damaged_ / name;
  return paths;
}

std::string CampaignFolder::LoadDetails(const FindingRecord& record) const {
  const std::string report = ReadFile(ReportOf(record)).value_or("");
  return std::string(absl::StripAsciiWhitespace(absl::StripPrefix(report, record.signature)));
}

absl::Status CampaignFolder::AddToCorpus(std::string_view target, std::string_view contents) const {
  const fs::path path = Corpus(target) / absl::StrCat(kSeedPrefix, ContentHash(contents));
  const absl::StatusOr<uint64_t> size = FileSize(path);
  return size.ok() && *size == contents.size() ? absl::OkStatus()
                                               : WriteScratchFile(path, contents);
}

absl::Status CampaignFolder::SetAsideEmptyEntries(std::string_view target) const {
  for (const std::string& name : List(Corpus(target))) {
    const bool is_own = name.starts_with(kSeedPrefix) || name.ends_with(kFuzzedEnding);
    if (is_own && FileSize(Corpus(target) / name).value_or(1) == 0)
      ABSL_RETURN_IF_ERROR(SetAside(Corpus(target) / name, ""));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<FailingInput>> CampaignFolder::LoadFromInbox(
    const fs::path& file) const {
  return LoadOrSetAside<FailingInput>(file);
}

absl::StatusOr<std::optional<FindingRecord>> CampaignFolder::RecoverFinding(
    std::string_view id, std::string_view damaged) const {
  std::optional<FindingRecord> record = RebuildRecord(FolderOf(id));
  // Only the record is set aside. The finding's other files stay, even if it cannot be rebuilt.
  if (!record) {
    ABSL_RETURN_IF_ERROR(SetAside(FolderOf(id) / kRecordFile, damaged));
    return record;
  }
  ABSL_RETURN_IF_ERROR(CopyToDamaged(FolderOf(id) / kRecordFile, damaged));
  if (!read_only_) ABSL_RETURN_IF_ERROR(Update(*record));
  return record;
}

absl::StatusOr<std::optional<FindingRecord>> CampaignFolder::LoadFinding(
    std::string_view id) const {
  const fs::path path = FolderOf(id) / kRecordFile;
  const absl::StatusOr<std::string> text = ReadFile(path);
  // The rebuilt record is not written, since another process may be about to store the real one.
  if (!text.ok() && !Exists(path)) return RebuildMissingRecord(FolderOf(id));
  ABSL_RETURN_IF_ERROR(text.status());
  absl::StatusOr<FindingRecord> record = FromJson<FindingRecord>(*text);
  if (!record.ok()) return RecoverFinding(id, *text);
  record->id = id;
  record->input = fs::path(record->input).filename();
  // The input stays in place, since another process may be about to store the record that fits it.
  const absl::StatusOr<std::string> input = ReadFile(InputOf(*record));
  if (input.ok() ? IsCutShort(*record, *input) : !Exists(InputOf(*record))) {
    ABSL_RETURN_IF_ERROR(CopyToDamaged(InputOf(*record), input.value_or("")));
    record->runs = record->failures = 0;
    record->minimal = false;
    record->triggers.clear();
  }
  return *std::move(record);
}

absl::StatusOr<std::vector<FindingRecord>> CampaignFolder::LoadFindings() const {
  std::vector<FindingRecord> records;
  for (const std::string& id : List(root_ / "findings")) {
    ABSL_ASSIGN_OR_RETURN(std::optional<FindingRecord> record, LoadFinding(id));
    if (record) records.push_back(*std::move(record));
  }
  return records;
}

absl::StatusOr<std::vector<fs::path>> CampaignFolder::ListInputsWithoutRecord() const {
  std::vector<fs::path> inputs;
  for (const std::string& id : List(root_ / "findings")) {
    const std::optional<fs::path> input = InputIn(FolderOf(id));
    if (!input) continue;
    ABSL_ASSIGN_OR_RETURN(const std::optional<FindingRecord> record, LoadFinding(id));
    if (!record) inputs.push_back(*input);
  }
  return inputs;
}

absl::StatusOr<FindingRecord> CampaignFolder::Store(FindingFiles files, bool replace) const {
  FindingRecord& record = files.record;
  ABSL_ASSIGN_OR_RETURN(const std::optional<FindingRecord> existing, LoadFinding(record.id));
  if (existing && !replace && !IsBetter(record, *existing)) return *existing;
  // The report comes before the input, so that a reader who finds the input can rebuild the record.
  ABSL_RETURN_IF_ERROR(
      WriteFile(ReportOf(record), absl::StrCat(record.signature, "\n\n", files.details, "\n")));
  ABSL_RETURN_IF_ERROR(WriteFile(TraceOf(record), files.trace));
  ABSL_RETURN_IF_ERROR(files.c ? SaveCase(InputOf(record), *files.c)
                               : WriteFile(InputOf(record), files.bytes));
  ABSL_RETURN_IF_ERROR(FinishStoring(record));
  return std::move(record);
}

absl::Status CampaignFolder::FinishStoring(const FindingRecord& record) const {
  ABSL_RETURN_IF_ERROR(Update(record));
  const std::string stored = ReadFile(InputOf(record)).value_or("");
  for (const std::string& name : List(FolderOf(record.id))) {
    if (IsTensorOfAnotherCase(name, stored)) unlink((FolderOf(record.id) / name).c_str());
  }
  return absl::OkStatus();
}

absl::Status CampaignFolder::Update(const FindingRecord& record) const {
  return WriteFile(FolderOf(record.id) / kRecordFile, ToJson(record));
}

absl::StatusOr<std::vector<RunLog>> CampaignFolder::LoadRuns() const {
  std::vector<RunLog> logs;
  for (const std::string& name : List(root_ / "runs")) {
    ABSL_ASSIGN_OR_RETURN(std::optional<RunLog> log, LoadOrSetAside<RunLog>(root_ / "runs" / name));
    if (log) logs.emplace_back(*std::move(log)).id = fs::path(name).stem();
  }
  std::ranges::stable_sort(logs, {}, &RunLog::started);
  return logs;
}

absl::Status CampaignFolder::Save(const RunLog& log) const {
  return WriteFile(root_ / "runs" / (log.id + ".json"), ToJson(log));
}

absl::Status CampaignFolder::MergeFindings(const CampaignFolder& other) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<FindingRecord> findings, other.LoadFindings());
  for (const FindingRecord& record : findings) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<FindingRecord> own, LoadFinding(record.id));
    if (own && !IsBetter(record, *own)) continue;
    ABSL_RETURN_IF_ERROR(CopyFinding(other.InputOf(record), FolderOf(record.id)));
    ABSL_RETURN_IF_ERROR(FinishStoring(record));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<fs::path> inputs, other.ListInputsWithoutRecord());
  for (const fs::path& input : inputs) {
    const fs::path own = FolderOf(input.parent_path().filename().string());
    if (!InputIn(own)) ABSL_RETURN_IF_ERROR(CopyFinding(input, own));
  }
  return absl::OkStatus();
}

absl::Status CampaignFolder::Merge(const CampaignFolder& other) const {
  for (const std::string_view target : kAllFuzzTargets)
    ABSL_RETURN_IF_ERROR(CopyMissing(other.Corpus(target), Corpus(target)));
  ABSL_RETURN_IF_ERROR(CopyMissing(other.Inbox(), Inbox()));
  ABSL_RETURN_IF_ERROR(CopyMissing(other.Slow(), Slow()));
  ABSL_RETURN_IF_ERROR(CopyMissing(other.Damaged(), Damaged()));
  CampaignFolder source = other;
  source.damaged_ = damaged_;
  source.read_only_ = true;
  ABSL_RETURN_IF_ERROR(MergeFindings(source));
  ABSL_ASSIGN_OR_RETURN(const std::vector<RunLog> logs, source.LoadRuns());
  for (const RunLog& log : logs) {
    const absl::StatusOr<RunLog> own = LoadRecord<RunLog>(root_ / "runs" / (log.id + ".json"));
    if (!own.ok() || own->ended < log.ended) ABSL_RETURN_IF_ERROR(Save(log));
  }
  return absl::OkStatus();
}

}  // namespace temper
