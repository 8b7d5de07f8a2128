#pragma once

#include <list>
#include <set>
#include <string>
#include <vector>

#include "repro/launch/verdict.h"
#include "repro/run/workload/serial_runner.h"
#include "runtime/train/batcher.h"
#include "runtime/train/checkpoint_locks.h"
#include "runtime/train/update_rules.h"
#include "sanitizers/seams/sim_files.h"

// What a workload's trainers did, and the check of that against serial training. The journal's lock
// guards all of it, and it keeps nothing of a runtime under test alive.
namespace temper {

// Returns the name under which the log knows a file, which is the same for "a" and "./a".
std::string NormalFileName(const std::string& file);

struct TrainerRecord {
  // One training step.
  struct Taken {
    StepResult result;
    Batch batch;
  };
  // An accepted save. It must write the state after `earliest` to `latest` training steps.
  struct Save {
    std::string file;
    int64_t earliest;
    int64_t latest;
  };

  const TrainerStep& step;
  const CaseGraph& source;
  const CaseRuntime& settings;
  std::optional<std::string> loaded;  // The serialized state just after it loaded a checkpoint.
  std::vector<Taken> taken;
  std::vector<Save> saves;
  // The calls to Train in progress. Each may have taken a training step that `taken` lacks yet.
  int in_training = 0;
  std::weak_ptr<const Trainer> trainer;  // Only tells whether the trainer has been dropped.
  std::set<std::string> files_asked;     // The files to which a save has begun.
  std::set<std::string> files_locked;    // The files to which a save was accepted.
};

struct TrainingLog {
  // Checks that each trainer matches a serial one that took the same batches and was never saved or
  // loaded. Also checks that whatever a checkpoint's file could ever have held, even after a loss
  // of power, is the serial trainer's state at some save to that file.
  Verdict Check(SerialRunner& serial, const SimFiles& files) const;

  // Returns the trainers besides `asking` that have locked `file`. A lock lasts as long as its
  // trainer.
  std::vector<const TrainerRecord*> HoldersOf(const std::string& file,
                                              const TrainerRecord& asking) const;
  // Whether two trainers have tried to save to `file`, so that one of them may be refused.
  bool IsContested(const std::string& file) const;

  std::list<TrainerRecord> trainers;
  std::set<std::string> saved_files;  // The files to which a save has succeeded.
};

}  // namespace temper
