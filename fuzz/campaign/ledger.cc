#include "fuzz/campaign/ledger.h"

#include <algorithm>

#include "fuzz/campaign/replay_needs.h"

namespace temper {
namespace {

constexpr size_t kMaxTriggers = 16;
// A finding that no replay has shown yet is filed again from so many more inputs.
constexpr int kAttemptsToReproduce = 3;

}  // namespace

absl::StatusOr<std::unique_ptr<Ledger>> Ledger::Open(CampaignFolder folder) {
  std::unique_ptr<Ledger> ledger(new Ledger(std::move(folder)));
  ABSL_ASSIGN_OR_RETURN(ledger->earlier_runs_, ledger->folder_.LoadRuns());
  ABSL_ASSIGN_OR_RETURN(ledger->inherited_, ledger->folder_.LoadFindings());
  AddKernelsFromLogs(ledger->earlier_runs_, ledger->inherited_);
  std::map<std::string, Sighting> latest = LatestSightings(ledger->earlier_runs_);
  for (const FindingRecord& record : ledger->inherited_)
    ledger->entries_[record.signature] = {record,
                                          latest[record.id].status == FindingStatus::kFixed};
  std::ranges::stable_sort(ledger->inherited_, {},
                           [&](const FindingRecord& record) { return latest[record.id].time; });
  return ledger;
}

std::vector<FindingState> Ledger::Findings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<FindingState> states;
  for (const auto& [signature, entry] : entries_) {
    const auto seen = log_.findings.find(entry.record.id);
    if (entry.fixed && entry.was_fixed) continue;
    states.push_back(
        {entry.record, seen == log_.findings.end() ? FindingStatus::kOpen : seen->second.status});
  }
  std::ranges::stable_sort(states, {}, &FindingState::status);
  return states;
}

RunLog Ledger::log() const {
  const std::scoped_lock lock(mutex_);
  return log_;
}

void Ledger::EditLog(absl::FunctionRef<void(RunLog&)> edit) {
  const std::scoped_lock lock(mutex_);
  edit(log_);
}

absl::Status Ledger::Save() {
  log_.ended = SecondsNow();
  return folder_.Save(log_);
}

absl::Status Ledger::SaveLog() {
  const std::scoped_lock lock(mutex_);
  return Save();
}

Ledger::Entry* Ledger::FindOpen(const std::string& signature) {
  const auto found = entries_.find(signature);
  return found == entries_.end() || found->second.fixed ? nullptr : &found->second;
}

Sighting& Ledger::See(Entry& entry, bool is_new) {
  Sighting& sighting = log_.findings[entry.record.id];
  if (is_new) sighting.status = FindingStatus::kNew;
  // One that this run found fixed, and then again by another input, never was.
  if (std::exchange(entry.fixed, false))
    sighting.status = entry.was_fixed ? FindingStatus::kRegressed : FindingStatus::kOpen;
  sighting.time = SecondsNow();
  return sighting;
}

bool Ledger::CountIfExplained(const std::string& signature, const Traits& traits) {
  const std::scoped_lock lock(mutex_);
  Entry* const entry = FindOpen(signature);
  if (entry == nullptr || !HasTrigger(traits, entry->record.triggers)) return false;
  ++See(*entry).hits;
  return true;
}

absl::StatusOr<Ledger::Task> Ledger::Claim(const std::string& signature, const Traits& traits) {
  const std::scoped_lock lock(mutex_);
  if (!entries_.contains(signature)) {
    // Another process may have filed it since we began.
    ABSL_ASSIGN_OR_RETURN(std::optional<FindingRecord> filed,
                          folder_.LoadFinding(CampaignFolder::IdOf(signature)));
    if (filed) See(entries_[signature] = {*std::move(filed)}, /*is_new=*/true);
  }
  Task task = Task::kFile;
  if (Entry* const entry = FindOpen(signature)) {
    const FindingRecord& record = entry->record;
    const int64_t hits = ++See(*entry).hits;
    if (record.failures > 0 || hits > kAttemptsToReproduce) {
      const bool needs_trigger = record.is_case() && record.triggers.size() < kMaxTriggers &&
                                 !HasTrigger(traits, record.triggers);
      task = needs_trigger ? Task::kLearnTrigger : Task::kNothing;
    }
  }
  return task != Task::kNothing && claimed_.insert(signature).second ? task : Task::kNothing;
}

void Ledger::Release(const std::string& signature) {
  const std::scoped_lock lock(mutex_);
  claimed_.erase(signature);
}

absl::StatusOr<FindingRecord> Ledger::File(Dossier dossier) {
  const std::scoped_lock lock(mutex_);
  const std::string signature = dossier.record.signature;
  const auto known = entries_.find(signature);
  const bool is_new = known == entries_.end();
  if (!is_new && !known->second.fixed) {
    for (const Traits& trigger : known->second.record.triggers) {
      if (!HasTrigger(trigger, dossier.record.triggers)) dossier.record.triggers.push_back(trigger);
    }
  }
  std::vector<Traits> triggers = dossier.record.triggers;
  const bool supersedes = !is_new && known->second.fixed && dossier.record.failures > 0;
  ABSL_ASSIGN_OR_RETURN(FindingRecord record, folder_.Store(std::move(dossier), supersedes));
  record.triggers = std::move(triggers);
  Entry& entry = entries_[signature];
  entry.record = record;
  Sighting& sighting = See(entry, is_new);
  sighting.hits = std::max<int64_t>(sighting.hits, 1);
  ABSL_RETURN_IF_ERROR(Save());
  return record;
}

absl::Status Ledger::AddTrigger(const std::string& signature, Traits trigger) {
  const std::scoped_lock lock(mutex_);
  Entry* const entry = FindOpen(signature);
  if (entry == nullptr) return absl::OkStatus();
  entry->record.triggers.push_back(std::move(trigger));
  // The rest of the record may be another process's by now.
  ABSL_ASSIGN_OR_RETURN(std::optional<FindingRecord> stored, folder_.LoadFinding(entry->record.id));
  if (!stored) return absl::OkStatus();
  stored->triggers = entry->record.triggers;
  return folder_.Update(*stored);
}

void Ledger::NoteReplays(const FindingRecord& record, bool still_fails) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_.at(record.signature);
  if (still_fails) {
    See(entry);
  } else if (!log_.findings.contains(record.id)) {
    entry.fixed = true;
    log_.findings[record.id] = {FindingStatus::kFixed, SecondsNow()};
  }
}

bool Ledger::IsSymptom(const std::string& signature) const {
  const std::scoped_lock lock(mutex_);
  return symptoms_.contains(signature);
}

void Ledger::NoteSymptom(const std::string& signature) {
  const std::scoped_lock lock(mutex_);
  symptoms_.insert(signature);
}

Detours Ledger::DrawDetours(Random& random) const {
  const std::scoped_lock lock(mutex_);
  Detours detours{claimed_};
  for (const auto& [signature, entry] : entries_) {
    const auto seen = log_.findings.find(entry.record.id);
    // Until this run has seen it, its stored case may pass while other inputs still fail.
    if (entry.fixed || seen == log_.findings.end()) continue;
    detours.signatures.insert(signature);
    if (seen->second.hits > 1 &&
        !random.OneIn(static_cast<int>(std::min<int64_t>(seen->second.hits, 100))))
      std::ranges::copy(entry.record.triggers, std::back_inserter(detours.triggers));
  }
  return detours;
}

}  // namespace temper
