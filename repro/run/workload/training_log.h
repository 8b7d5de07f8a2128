#pragma once

#include <list>

#include "repro/launch/verdict.h"
#include "repro/run/workload/serial_runner.h"
#include "runtime/train/batcher.h"
#include "runtime/train/checkpoint_locks.h"
#include "runtime/train/parameter_store.h"
#include "runtime/train/update_rules.h"
#include "sanitizers/seams/sim_files.h"

namespace temper {

// What a workload's trainers and parameter stores did. The journal's lock guards it all, and it
// owns nothing of a runtime under test.

// The name under which the log knows a file, which is the same for "a" and "./a".
std::string NormalFileName(const std::string& file);

struct TrainerRecord {
  struct Taken {
    StepResult result;
    Batch batch;
  };
  // It was called when the trainer had taken so many steps.
  struct Save {
    std::string file;
    int64_t earliest;
    int64_t latest;
  };

  const Step& step;
  const CaseGraph& source;
  const CaseRuntime& settings;
  std::optional<std::string> loaded;  // Its whole state just after it had loaded a checkpoint.
  std::vector<Taken> taken;
  std::vector<Save> saves;
  int in_training = 0;                   // Each such call may have taken one step more.
  std::weak_ptr<const Trainer> trainer;  // Only to tell whether it has been dropped.
  std::set<std::string> files_asked;     // A call to save there has begun.
  std::set<std::string> files_locked;    // A call to save there was accepted.
};

struct StoreRecord {
  const Step& step;
  TensorMap initial;
  std::map<int64_t, std::map<int64_t, GradientMap>> pushes;         // By round and worker.
  std::multimap<int64_t, std::pair<const Step&, TensorMap>> pulls;  // By round.
};

struct TrainingLog {
  // Every trainer must match one that took the same batches alone, and was never saved or loaded.
  // All that a checkpoint's file could ever have held must be that one's state at a call to save
  // there.
  Verdict CheckTrainers(SerialRunner& serial, const SimFiles& files) const;

  // Every pull must match the reference optimiser on the pushes of the rounds before it.
  std::optional<Finding> CheckStores() const;

  // The other trainers that have locked `file`. Each keeps it for as long as it lives.
  std::vector<const TrainerRecord*> HoldersOf(const std::string& file,
                                              const TrainerRecord& asking) const;
  // Whether two trainers have tried to save to `file`, so that one may be refused.
  bool IsContested(const std::string& file) const;

  std::list<TrainerRecord> trainers;
  std::list<StoreRecord> stores;
  std::set<std::string> saved_files;  // A save there has succeeded.
};

}  // namespace temper
