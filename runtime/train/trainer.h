#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/base/status.h"
#include "runtime/engine/future.h"
#include "runtime/graph/graph.h"
#include "runtime/onnx/model.h"
#include "runtime/session/runtime.h"
#include "runtime/session/session.h"
#include "runtime/train/checkpoint.h"
#include "runtime/train/data_queue.h"
#include "runtime/train/differentiate.h"
#include "runtime/train/forms.h"
#include "runtime/train/optimizer.h"
#include "runtime/train/parameter_store.h"
#include "runtime/train/tape.h"

// Trains the weights of a model. This header brings in the rest of the training API.
//
//   ABSL_ASSIGN_OR_RETURN(Graph model, LoadModel("cnn.onnx"));
//   ABSL_ASSIGN_OR_RETURN(Graph with_loss, WithCrossEntropy(model, "labels"));
//   ABSL_ASSIGN_OR_RETURN(auto trainer, Trainer::Create(runtime, std::move(with_loss)));
//
//   // Resume if there is a checkpoint.
//   ABSL_RETURN_IF_ERROR(trainer->Lock("run.safetensors"));
//   const absl::Status loaded = trainer->Load("run.safetensors");
//   if (!loaded.ok() && !absl::IsNotFound(loaded)) return loaded;
//   ABSL_ASSIGN_OR_RETURN(TrainingProgress progress, trainer->Progress());
//
//   ABSL_ASSIGN_OR_RETURN(
//       auto queue, DataQueue::Create(*runtime, {{"image", {images}}, {"labels", {labels}}},
//                                     {.batches = {.batch_size = 64, .epochs = 3},
//                                      .position = progress.data_position}));
//   ABSL_RETURN_IF_ERROR(trainer->Train(*queue, [](const StepResult& result, const Batch&) {
//     return std::isfinite(result.loss);
//   }));
//   ABSL_RETURN_IF_ERROR(trainer->Save("run.safetensors").Wait());
//
//   ABSL_ASSIGN_OR_RETURN(Graph trained, trainer->Export(model));
//   ABSL_RETURN_IF_ERROR(SaveModel(trained, "trained.onnx"));
namespace temper {

struct TrainerOptions {
  OptimizerOptions optimizer;
  // The names of the initializers to train. Empty means every floating-point initializer on which
  // the loss depends, except scalars, running statistics, and constants such as masks and an
  // input's mean and deviation. docs/training.md says how those are recognized.
  std::vector<std::string> parameters;
  // Decides the masks of Dropout. A restored checkpoint brings its own seed.
  uint64_t seed = 0;
  KernelTier kernels = KernelTier::kTuned;
  // Initializers to train as well, such as a weight that was mistaken for a constant.
  std::set<std::string> also_trained;
  // What must stay the same for the whole run, such as its data. Checkpoints record it. The trainer
  // sets the entry "model" itself.
  TrainingOrigin origin;
  // With fp16 or bf16, the loss is scaled, so that small gradients survive in 16 bits. A training
  // step whose gradients overflow changes no weight, and halves the scale.
  Precision precision = Precision::kFp32;
  // The scale of a new run, from 2^-16 to 2^32.
  double initial_loss_scale = 65536;
  // After this many training steps without an overflow, the scale doubles. At least 1.
  int64_t loss_scale_interval = 2000;
};

// What a trainer does with a model's initializers.
struct WeightChoice {
  // The names of those that the optimizer updates, in the model's order.
  std::vector<std::string> trained;
  // Those that were recognized as constants, each with what it seems to be, such as "a mask".
  std::map<std::string, std::string> fixed;
};

struct StepResult {
  int64_t step;  // The number of this training step, from 1.
  double loss;   // The loss of the batch, before the update. It need not be finite.
};

// What a batch does to the weights, before the optimizer has seen it. The tensors lie on the host.
struct Update {
  double loss = 0;
  GradientMap gradients;    // One for each trained weight, without the loss scale.
  TensorMap assigned;       // The new values of the weights that the model assigns.
  bool overflowed = false;  // In mixed precision: the gradients are not finite.
};

// Holds a model's weights and the optimizer's state, and changes them one batch at a time. The loss
// is the sum of the elements of the model's first output. While a trainer runs the model,
// BatchNormalization and Dropout are in training mode.
//
// All methods are thread-safe. They run one at a time, so a call waits for the one in progress. A
// call that fails leaves the weights, the optimizer's state and the progress as they were.
//
// With a GPU, the fp32 weights and their optimizer's state stay there, and are lost if it fails.
//
// Beside the errors listed with it, any method may fail with:
//   ResourceExhausted   The runtime's memory budget does not suffice.
//   FailedPrecondition  With reasons::kWaitInTask: it would have to wait inside an engine's task.
//                       With reasons::kForked: it was called in the child of a fork.
//                       With reasons::kClosed: it has to compile, compute or write, and the runtime
//                       is closed.
//   Cancelled           The runtime was closed while the call's work ran.
class Trainer {
 public:
  // Chooses the weights, copies them and compiles the model with its gradients. The trainer shares
  // `runtime`, and keeps it alive.
  //
  //   InvalidArgument  `runtime` is null; the model is malformed; an option is out of
  //                    range; the options name an initializer that the model lacks, or on which the
  //                    loss does not depend; or there is nothing to train.
  //   Unimplemented    An operator is unknown, or a weight is neither float nor double. With
  //                    reasons::kNoGradient: an operator on the way to the loss has no gradient, or
  //                    the opset is below 7.
  // What depends on the size of an open dimension is found only by the first Step.
  static absl::StatusOr<std::shared_ptr<Trainer>> Create(std::shared_ptr<Runtime> runtime,
                                                         Graph model,
                                                         const TrainerOptions& options = {});
  // Does not wait for saves. Each goes on as long as something else keeps the runtime alive, as its
  // Completion does.
  ~Trainer();

  // Takes one training step: computes the loss and the gradients for `batch`, and updates the
  // weights. A loss that is not finite is no error, so the caller should look at it.
  //
  // Fails with InvalidArgument if the batch's tensors do not match the model's inputs, or if its
  // span is no range within 0 to 2^62. An error of a node, such as a label that is out of range,
  // has that node in its ErrorDetails.
  absl::StatusOr<StepResult> Step(const Batch& batch);

  // Takes a training step for each batch of `queue`, and calls `go_on` after each, on this thread.
  // Returns success once the data ends or `go_on` returns false. `go_on` may call the trainer, for
  // example to save, and other threads' calls may come between two training steps.
  //
  // An error of DataQueue::Pull or of Step closes the queue, and is returned. The training steps
  // before that error stay.
  absl::Status Train(DataQueue& queue,
                     absl::FunctionRef<bool(const StepResult&, const Batch&)> go_on);

  // The two halves of Step, for data-parallel training. Compute changes nothing, and fails as Step
  // does. Each `worker` has other masks for Dropout, and 0 has those of Step.
  absl::StatusOr<Update> Compute(const Batch& batch, int worker = 0);
  // `span` is as in Batch. Fails with InvalidArgument unless `update` has exactly the gradients and
  // assignments that Compute gives.
  absl::StatusOr<StepResult> Apply(const Update& update, std::optional<BatchSpan> span = {});

  // Returns what State does, without the optimizer's state. That is all that Compute depends on.
  absl::StatusOr<Checkpoint> Weights();
  // Copies the weights, the progress and the loss scaling of such a result, and keeps the
  // optimizer's state unless the result trains other constants. It fails as Restore does, but the
  // optimizer may be of any kind.
  absl::Status Adopt(const Checkpoint& weights);

  // Returns how far the run has come.
  absl::StatusOr<TrainingProgress> Progress();

  // Returns which initializers are trained. Only Restore and Load can change that.
  absl::StatusOr<WeightChoice> Choice();

  // Returns a copy of the whole state, which later training steps do not change.
  absl::StatusOr<Checkpoint> State();

  // Resumes the run of `checkpoint`: copies its weights, its optimizer's state and its progress.
  // The hyperparameters stay the trainer's own. Of the initializers that look like constants, the
  // trainer from then on trains exactly those that the checkpoint's run trained. To begin a new run
  // from a checkpoint, use WithWeights instead.
  //
  // Fails with InvalidArgument and reasons::kCheckpointMismatch if the checkpoint is of another
  // model, kind of optimizer, precision or origin, or has other tensors. The message says what
  // differs. A progress or loss scaling that is out of range is InvalidArgument with no reason.
  absl::Status Restore(const Checkpoint& checkpoint);

  // Reads a checkpoint from the runtime's file system, and restores it. It fails as ReadCheckpoint
  // and Restore do, so a missing file is NotFound. Errors name the file.
  absl::Status Load(const std::filesystem::path& path);

  // Makes this trainer the only one that may save to `path`, until it is destroyed and its saves
  // have ended. The file need not exist. Lock before Load, so that no other trainer can save a
  // later state in between. A trainer keeps its 32 most recently used locks.
  //
  //   FailedPrecondition  With reasons::kCheckpointInUse: another trainer, in any process, has the
  //                       lock.
  //   InvalidArgument     `path` is a folder, or no lock file can be made beside it.
  absl::Status Lock(const std::filesystem::path& path);

  // Locks `path`, copies the state, and returns while a job of the runtime writes that copy. So
  // training may go on at once. Of two saves to one file, under whatever names, the later one
  // stays.
  //
  // All errors come through the Completion, and are those of Lock and WriteCheckpoint. After an
  // error the file holds the old checkpoint or the new one, never a part.
  Completion Save(const std::filesystem::path& path);

  // Returns `model` for inference: copies of the trained weights replace its initializers of the
  // same names, and BatchNormalization and Dropout are in inference mode. `model` is usually the
  // one from before the loss was added. It need not have all the weights.
  //
  // Fails as Create does for a malformed model, and with InvalidArgument if an initializer has the
  // name of a trained weight but another type.
  absl::StatusOr<Graph> Export(Graph model);

 private:
  class Core;

  explicit Trainer(std::unique_ptr<Core> core);

  const std::unique_ptr<Core> core_;
};

// Returns `model` with `weights`, such as Checkpoint::Weights, in the place of its initializers of
// the same names. The result shares their elements.
//
// Fails with InvalidArgument and reasons::kCheckpointMismatch if a weight is absent, or if the
// model has no initializer of its name and type.
absl::StatusOr<Graph> WithWeights(Graph model, TensorMap weights);

}  // namespace temper
