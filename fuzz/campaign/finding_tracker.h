#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "fuzz/campaign/campaign_folder.h"
#include "fuzz/targets/support/campaign_channel.h"
#include "kernels/testing/random.h"

namespace temper {

struct FindingState {
  FindingRecord record;
  FindingStatus status = FindingStatus::kOpen;
};

// Tracks the status of a folder's findings during one run, and holds that run's log. It makes sure
// that only one thread at a time works on a signature. This class is thread-safe.
class FindingTracker {
 public:
  // What a thread should do about a failure that it has reproduced.
  enum class Task : uint8_t {
    kNothing,
    kLearnTrigger,  // The bug is filed, but no trigger covers this case. Minimize it for
                    // AddTrigger.
    kFile,          // Minimize the input, and call File.
  };

  // Loads the folder's findings and run logs, and starts a new log.
  static absl::StatusOr<std::unique_ptr<FindingTracker>> Open(CampaignFolder folder);

  const CampaignFolder& folder() const { return folder_; }
  const std::vector<RunLog>& earlier_runs() const { return earlier_runs_; }
  // The findings that the folder had when it was opened, the least recently observed first.
  const std::vector<FindingRecord>& earlier_findings() const { return earlier_findings_; }

  // The findings that are not fixed, and those that this run found fixed, sorted by status.
  std::vector<FindingState> Findings() const;
  // Returns a copy, which has thousands of counters.
  RunLog log() const;
  // Calls `edit` under the lock, so `edit` must not call this object.
  void EditLog(absl::FunctionRef<void(RunLog&)> edit);
  absl::Status SaveLog();

  // If an open finding has this signature and a trigger within `traits`, counts a hit and returns
  // true. The failure then needs no further work.
  bool CountIfExplained(const std::string& signature, const Traits& traits);
  // Counts a hit, and says what to do. After any task but kNothing, other threads get kNothing for
  // this signature until the caller calls Release.
  absl::StatusOr<Task> Claim(const std::string& signature, const Traits& traits);
  void Release(const std::string& signature);

  // Stores a finding and saves the log. Returns the record that the folder has afterwards.
  absl::StatusOr<FindingRecord> File(FindingFiles files);
  absl::Status AddTrigger(const std::string& signature, Traits trigger);
  // Records the result of replaying an earlier finding. It becomes fixed if it no longer fails, and
  // no other input of this run has failed with its signature.
  void NoteReplays(const FindingRecord& record, bool still_fails);

  // A signature is a symptom if minimizing a failure with it led to another signature, nearer to
  // the cause. For example, a crash may be the symptom of an earlier use after free.
  bool IsSymptom(const std::string& signature) const;
  void NoteSymptom(const std::string& signature);

  // Draws the bugs that the next fuzzer process should avoid. A bug with N hits has its triggers
  // left out one time in N, so that some processes still find other bugs in similar cases.
  AvoidList DrawAvoidList(Random& random) const;

 private:
  struct Entry {
    FindingRecord record;
    bool fixed = false;
    bool was_fixed = fixed;  // Whether it was fixed before this run.
  };

  explicit FindingTracker(CampaignFolder folder) : folder_(std::move(folder)) {}

  // The caller of these must hold `mutex_`.
  Entry* FindOpen(const std::string& signature);
  // Notes in the log that the bug has just shown itself.
  Observation& Observe(Entry& entry, bool is_new = false);
  absl::Status Save();

  const CampaignFolder folder_;
  std::vector<RunLog> earlier_runs_;
  std::vector<FindingRecord> earlier_findings_;
  mutable std::mutex mutex_;  // Guards the members below.
  RunLog log_ = NewRunLog();
  std::map<std::string, Entry> entries_;  // By signature.
  std::set<std::string> claimed_;
  std::set<std::string> symptoms_;
};

}  // namespace temper
