#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>

#include "runtime/base/file_system.h"
#include "runtime/base/threading.h"
#include "runtime/train/checkpoint.h"

namespace temper {

// Writes the checkpoints of one trainer. Jobs run in any order, so it skips a save if a later one
// has reached the same file already. The jobs share it, since they may outlive the trainer.
// Thread-safe.
class CheckpointWriter {
 public:
  CheckpointWriter(std::shared_ptr<Threading> threading, std::shared_ptr<FileSystem> files)
      : threading_(std::move(threading)), files_(std::move(files)) {}

  // `number` rises with each call of Trainer::Save. `path` is resolved, so that each file has one
  // name. Fails as WriteCheckpoint does.
  absl::Status Write(int64_t number, const std::filesystem::path& path,
                     const Checkpoint& checkpoint);

 private:
  const std::shared_ptr<Threading> threading_;
  const std::shared_ptr<FileSystem> files_;
  const std::unique_ptr<Monitor> monitor_ = threading_->NewMonitor();
  // The number of the save that each file holds.
  std::map<std::filesystem::path, int64_t> written_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
