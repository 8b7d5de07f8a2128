#pragma once

#include <filesystem>
#include <memory>

#include "runtime/train/checkpoint.h"
#include "runtime/train/checkpoint_locks.h"
#include "runtime/train/data_queue.h"
#include "runtime/train/optimizer.h"
#include "runtime/train/step_graph.h"

namespace temper {

class Executable;

struct TrainerOptions {
  OptimizerOptions optimizer;
  // The weights to train. Empty means every float weight that the loss depends on, but for scalars,
  // running statistics, and constants such as masks and an input's mean and deviation.
  std::vector<std::string> parameters;
  uint64_t seed = 0;
  KernelTier kernels = KernelTier::kTuned;
  // Initializers to train besides those, such as a weight that was taken for a constant.
  std::set<std::string> also_trained;
  // Describes what must stay the same for the whole run, such as its data. Checkpoints record it,
  // and one that has another text under one of these names is refused. The trainer adds "model".
  TrainingOrigin origin;
};

// What a trainer does with a model's initializers.
struct WeightChoice {
  std::vector<std::string> trained;          // By the optimiser, in the model's order.
  std::map<std::string, std::string> fixed;  // Taken for constants, each with what it is.
};

struct StepResult {
  int64_t step;  // From 1.
  double loss;   // Before the update.
};

// A model with its weights and its optimiser's state. The loss is the sum of the elements of its
// first output. Thread-safe: calls take turns, and one that fails changes nothing. Inside a task,
// a call that would have to wait for its turn is refused.
class Trainer {
 public:
  static absl::StatusOr<std::shared_ptr<Trainer>> Create(std::shared_ptr<Runtime> runtime,
                                                         Graph model,
                                                         const TrainerOptions& options = {});
  ~Trainer();

  absl::StatusOr<StepResult> Step(const Batch& batch);

  // Takes steps until the data ends or `go_on` gives false. An error closes the queue.
  absl::Status Train(DataQueue& queue,
                     absl::FunctionRef<bool(const StepResult&, const Batch&)> go_on);

  absl::StatusOr<TrainingProgress> Progress();
  absl::StatusOr<WeightChoice> Choice();
  // A copy of everything.
  absl::StatusOr<Checkpoint> State();
  // Goes on with the checkpoint's run, and so refuses one of another model, optimiser or origin. If
  // that run trained an initializer which this trainer took for a constant, so does this from now
  // on. To begin a new run from a checkpoint, see WithWeights.
  absl::Status Restore(const Checkpoint& checkpoint);

  // Locks a checkpoint's file until this trainer is dropped and its saves have ended. Gives
  // FailedPrecondition if another trainer, in any process, has locked it. Call it before Load, so
  // that nobody can save a later state in between. Reading needs no lock.
  absl::Status Lock(const std::filesystem::path& path);

  // Locks the file, copies the state now, and writes it as a job of the runtime, which may outlive
  // the trainer. Of two saves to one file, under whatever names, the later one stays.
  Completion Save(const std::filesystem::path& path);
  absl::Status Load(const std::filesystem::path& path);

  // `model` for inference, with the trained weights in the place of those of the same names.
  absl::StatusOr<Graph> Export(Graph model);

 private:
  struct Weight {
    StepGraph::Weight role;
    Parameter parameter;
  };
  // All that depends on which weights are trained.
  struct Compiled {
    std::vector<Weight> weights;
    std::shared_ptr<const Executable> executable;
    std::map<std::string, std::string> fixed;
    std::string model_digest;
  };
  class Saves;

  Trainer(std::shared_ptr<Runtime> runtime, Optimizer optimizer, TrainerOptions options);

  absl::StatusOr<Compiled> Compile(Graph model, const std::vector<std::string>& parameters) const;
  absl::Status InTurn(absl::FunctionRef<absl::Status()> work);

  // These need the turn.
  absl::StatusOr<std::vector<Tensor>> RunStep(const Batch& batch) const;
  absl::Status Apply(const std::vector<Tensor>& outputs);
  // The weights that the checkpoint's run trains, unless they are those that this trainer does.
  std::optional<std::vector<std::string>> OtherWeightsOf(const Checkpoint& checkpoint) const;
  // It shares the elements.
  Checkpoint View(const Compiled& compiled) const;
  absl::StatusOr<Checkpoint> Copy() const;

  const std::shared_ptr<Runtime> runtime_;
  const Optimizer optimizer_;
  const TrainerOptions options_;
  const std::shared_ptr<Saves> saves_;
  std::vector<Port> inputs_;
  // For a checkpoint that trains constants: those that it may train, and if there are any, the
  // model.
  std::map<std::string, std::string> constants_;
  Graph model_;
  const Gpu* gpu_ = nullptr;  // If its kernels run on one.

  const std::unique_ptr<Monitor> monitor_;
  bool busy_ ABSL_GUARDED_BY(*monitor_) = false;

  // Guarded by the turn.
  Compiled compiled_;
  TrainingProgress progress_;
  int64_t saves_begun_ = 0;
  CheckpointLocks locks_;
};

// `model` with `weights`, such as a checkpoint's, in the place of its initializers of those names.
// A weight that the model does not have, or has in another type, is refused.
absl::StatusOr<Graph> WithWeights(Graph model, TensorMap weights);

}  // namespace temper
