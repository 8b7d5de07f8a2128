#pragma once

#include <list>

#include "repro/verdict.h"
#include "repro/workload/serial_runner.h"
#include "runtime/train/parameter_store.h"
#include "sanitizers/sim_files.h"

namespace temper {

// What a workload's trainers and parameter stores did. The journal's lock guards it all, and it
// owns nothing of a runtime under test.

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
  int in_training = 0;  // Each such call may have taken one step more.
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

  std::list<TrainerRecord> trainers;
  std::list<StoreRecord> stores;
  std::set<std::string> saved_files;  // A save there has succeeded.
};

}  // namespace temper
