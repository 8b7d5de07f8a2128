#pragma once

#include <filesystem>
#include <memory>

#include "runtime/train/checkpoint.h"
#include "runtime/train/data_queue.h"
#include "runtime/train/optimizer.h"
#include "runtime/train/step_graph.h"

namespace temper {

class Executable;

struct TrainerOptions {
  OptimizerOptions optimizer;
  // The weights to train. Empty means every float weight that the loss depends on, but for scalars
  // and running statistics.
  std::vector<std::string> parameters;
  uint64_t seed = 0;
  KernelTier kernels = KernelTier::kTuned;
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
  // A copy of everything.
  absl::StatusOr<Checkpoint> State();
  absl::Status Restore(const Checkpoint& checkpoint);

  // Copies the state now, and writes it as a job of the runtime, which may outlive the trainer.
  // Of two saves to one path, the later one stays.
  Completion Save(const std::filesystem::path& path);
  absl::Status Load(const std::filesystem::path& path);

  // `model` for inference, with the trained weights in the place of those of the same names.
  absl::StatusOr<Graph> Export(Graph model);

 private:
  struct Weight {
    StepGraph::Weight role;
    Parameter parameter;
  };
  class Saves;

  Trainer(std::shared_ptr<Runtime> runtime, Optimizer optimizer);

  absl::Status InTurn(absl::FunctionRef<absl::Status()> work);

  // These need the turn.
  absl::StatusOr<std::vector<Tensor>> RunStep(const Batch& batch) const;
  absl::Status Apply(const std::vector<Tensor>& outputs);
  // It shares the elements.
  Checkpoint View() const;
  absl::StatusOr<Checkpoint> Copy() const;

  const std::shared_ptr<Runtime> runtime_;
  const Optimizer optimizer_;
  const std::shared_ptr<Saves> saves_;
  std::vector<Port> inputs_;
  std::shared_ptr<const Executable> executable_;
  const Gpu* gpu_ = nullptr;  // If its kernels run on one.

  const std::unique_ptr<Monitor> monitor_;
  bool busy_ ABSL_GUARDED_BY(*monitor_) = false;

  // Guarded by the turn.
  std::vector<Weight> weights_;
  TrainingProgress progress_;
  int64_t saves_begun_ = 0;
};

}  // namespace temper
