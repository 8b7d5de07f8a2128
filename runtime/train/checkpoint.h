#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "runtime/base/file_system.h"
#include "runtime/session/inputs.h"

namespace temper {

// A safetensors file with all that training needs to go on. docs/training.md describes it.

// The version that is written. Version 1, which has no origin, is read too.
inline constexpr int kCheckpointVersion = 2;

// What a run was made with, by name: its model, and whatever else must be the same when it goes on.
using TrainingOrigin = std::map<std::string, std::string>;

struct TrainingProgress {
  bool operator==(const TrainingProgress&) const = default;

  int64_t step = 0;           // How many have been taken.
  uint64_t seed = 0;          // With the step, it is the whole random state.
  int64_t data_position = 0;  // Where a data queue goes on.
};

struct Checkpoint {
  bool operator==(const Checkpoint&) const = default;

  static std::string SlotName(std::string_view slot, std::string_view parameter);

  // Its tensors without the slots.
  TensorMap Weights() const;

  std::string optimizer;
  TrainingProgress progress;
  TensorMap tensors;  // The weights by their own names, and their slots.
  TrainingOrigin origin;
};

absl::StatusOr<std::string> SerializeCheckpoint(const Checkpoint& checkpoint);
absl::StatusOr<Checkpoint> ParseCheckpoint(std::string_view bytes);

// Errors name the file. Writing is atomic, as ReplaceFile is.
absl::Status WriteCheckpoint(FileSystem& files, const std::filesystem::path& path,
                             const Checkpoint& checkpoint);
absl::StatusOr<Checkpoint> ReadCheckpoint(FileSystem& files, const std::filesystem::path& path);

}  // namespace temper
