#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "runtime/base/file_system.h"
#include "runtime/base/status.h"
#include "runtime/session/session.h"
#include "runtime/tensor/tensor.h"

// A checkpoint holds all that a training run needs in order to resume. On disk it is a safetensors
// file, whose keys docs/training.md lists. Trainer::Save and Trainer::Load cover the usual needs.
// This header is for programs that look into a checkpoint, or begin a new run from its weights:
//
//   ABSL_ASSIGN_OR_RETURN(Checkpoint saved, ReadCheckpoint(*SystemFiles(), "run.safetensors"));
//   ABSL_ASSIGN_OR_RETURN(Graph trained, WithWeights(model, saved.Weights()));
//
// Any thread may call these functions, and several at once.
namespace temper {

// What a checkpoint's metadata has under the key "format".
inline constexpr std::string_view kCheckpointFormat = "temper-checkpoint";
// The version of the format that is written. Version 1, which has no origin, is read too.
inline constexpr int kCheckpointVersion = 2;

// Named texts that say what a run was made with, such as {"data", DigestOf(images)}. A trainer
// refuses a checkpoint that has another text under one of the trainer's own names.
using TrainingOrigin = std::map<std::string, std::string>;

// Return short texts for a TrainingOrigin, which tell tensors apart by their types and elements,
// and in a map by their names too. The first looks like "uint8[200,2] 5f0c9e21a47b3d68". Digests
// are the same in every release. They catch mistakes, not forgeries. They fail only as
// Tensor::ToHost does.
absl::StatusOr<std::string> DigestOf(const Tensor& tensor);
absl::StatusOr<std::string> DigestOf(const TensorMap& tensors);

// How far a run has come.
struct TrainingProgress {
  bool operator==(const TrainingProgress&) const = default;

  int64_t step = 0;           // The training steps taken, 0 to 2^62.
  uint64_t seed = 0;          // With `step`, it is the whole random state of the trainer.
  int64_t data_position = 0;  // The QueueOptions::position from which to resume, 0 to 2^62.
};

// The element type in which a trainer computes convolutions and matrix products of fp32 values.
enum class Precision : uint8_t { kFp32, kFp16, kBf16 };

// The state of dynamic loss scaling, which a run has unless its precision is fp32.
struct LossScaling {
  bool operator==(const LossScaling&) const = default;

  double scale = 1;            // The factor for the loss, from 2^-16 to 2^32.
  int64_t steps_at_scale = 0;  // The training steps since the scale last changed.
  int64_t skipped_steps = 0;   // The training steps that changed no weight, after an overflow.
};

// The state of a run. Copies share the elements of the tensors.
struct Checkpoint {
  bool operator==(const Checkpoint&) const = default;

  // The name in `tensors` of a slot, which is one tensor of the optimizer's state for one weight:
  // "optimizer/velocity/w" for the slot "velocity" of the weight "w".
  static std::string SlotName(std::string_view slot, std::string_view parameter);

  // Returns `tensors` without the slots. The result shares their elements.
  TensorMap Weights() const;

  std::string optimizer;  // One of OptimizerOptions::kKindNames.
  TrainingProgress progress;
  TensorMap tensors;  // The weights under their names in the model, and the slots.
  TrainingOrigin origin;
  Precision precision = Precision::kFp32;
  LossScaling loss_scaling;  // With Precision::kFp32, it is neither stored nor used.
};

// Returns the checkpoint in a file. Its tensors lie on the heap. Reading takes no lock, and sees a
// whole checkpoint even while another process replaces the file. Errors name the file.
//
//   NotFound         There is no such file.
//   InvalidArgument  The file cannot be read, is no checkpoint of Temper's, or is damaged. It has
//                    reasons::kCheckpointTruncated if it ends before its contents do.
//   Unimplemented    The file has a version that this release does not know.
//   Unavailable      The disk has failed.
absl::StatusOr<Checkpoint> ReadCheckpoint(FileSystem& files, const std::filesystem::path& path);

// Replaces the file atomically, as ReplaceFile does. Unlike Trainer::Save, it ignores the locks
// that trainers hold. Errors name the file.
//
//   InvalidArgument  A tensor is absent or named "__metadata__"; a name or a text is not UTF-8; the
//                    progress, the precision or the loss scaling is out of range; the header would
//                    exceed 16 MiB; or `path` cannot be written.
//   Unavailable      The disk is full or has failed.
absl::Status WriteCheckpoint(FileSystem& files, const std::filesystem::path& path,
                             const Checkpoint& checkpoint);

// Read and write the contents of such a file in memory. They fail as the functions above do.
absl::StatusOr<Checkpoint> ParseCheckpoint(std::string_view bytes);
absl::StatusOr<std::string> SerializeCheckpoint(const Checkpoint& checkpoint);

}  // namespace temper
