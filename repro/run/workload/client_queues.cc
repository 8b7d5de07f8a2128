// The steps that make and use data queues.

#include "kernels/testing/fill.h"
#include "repro/oracles/skips.h"
#include "repro/run/workload/client.h"
#include "repro/run/workload/queue_call.h"

namespace temper {

// The graph's inputs are one batch.
Client::Defined Client::NewQueue(const Step& step, const RuntimeHandle& runtime) {
  const StepTraining& settings = step.training;
  const CaseGraph& source = workload_.test_case().graphs.at(step.graph);
  ABSL_ASSIGN_OR_RETURN(const TensorMap batch,
                        CaseData(workload_.test_case(), {}).Inputs({}, source));
  QueueOptions options = {{.epochs = settings.epochs,
                           .shuffle = settings.shuffle,
                           .seed = static_cast<uint64_t>(step.seed)},
                          static_cast<int>(settings.workers),
                          static_cast<int>(settings.capacity),
                          settings.position};
  Dataset dataset;
  for (const auto& [name, tensor] : batch) {
    Dims dims = tensor.dims();
    if (!dims.empty()) options.batches.batch_size = std::exchange(dims[0], settings.examples);
    options.batches.whole_batches |= std::ranges::find(source.graph.inputs, name, &Port::name)
                                         ->declared->FixedDims()
                                         .has_value();
    const Fill fill = source.data.contains(name) ? source.data.at(name).fill : Fill();
    ABSL_ASSIGN_OR_RETURN(const TensorType type, TensorType::Make(tensor.dtype(), std::move(dims)));
    if (std::cmp_greater(type.bytes(), CaseRuntime::kAmpleMemory))
      return Invalid("the examples are too large");
    ABSL_ASSIGN_OR_RETURN(dataset[name].rows, MakeFilled(type, fill));
  }
  if (!settings.from.empty()) {
    const auto trainer = FindAs<TrainerHandle>(settings.from);
    const absl::StatusOr<TrainingProgress> progress =
        trainer != nullptr ? trainer->trainer->Progress() : absl::NotFoundError("");
    if (!progress.ok()) return nullptr;
    options.position = progress->data_position;
  }
  auto handle = std::make_shared<QueueHandle>();
  handle->history = std::make_shared<History>(runtime.history->settings, runtime.history);
  const absl::StatusOr<Batcher> batcher = Batcher::Create(dataset, options.batches);
  auto queue = DataQueue::Create(*runtime.runtime, std::move(dataset), options);
  if (!queue.ok()) {
    const Failure refusal(std::min(options.readers, options.capacity) < 1 ? queue.status()
                                                                          : batcher.status());
    SettleError(step, queue.status(), *runtime.history,
                [refusal](SerialRunner&) { return refusal.status(); });
    return nullptr;
  }
  CheckStated(step, queue.status(), *runtime.history);
  handle->queue = *std::move(queue);
  handle->model = std::make_shared<QueueModel>(batcher.value(), options.position);
  return handle;
}

void Client::SettleQueueError(const Step& step, const absl::Status& status,
                              const QueueHandle& queue) {
  if (step.error) return;
  if (IsExcused(status, *queue.history))
    return CountSkip("result: the step met a fault, a shortage, a cancellation or a close");
  if (step.action == Step::Action::kTrain) NoteRefusal(step, status);
  CheckLater(Journal::kLast,
             [&step, model = queue.model, error = status.ToString()](SerialRunner&) -> Verdict {
               if (model->training_errors.contains(error)) return std::nullopt;
               return Finding{absl::StrCat("unexpected-error: ",
                                           Step::kActionNames[static_cast<size_t>(step.action)]),
                              error};
             });
}

void Client::PullBatch(const Step& step, const QueueHandle& queue) {
  QueueCall call(queue, workload_.journal());
  const absl::StatusOr<Batch> batch = queue.queue->Pull();
  CheckStated(step, batch.status(), *queue.history);
  if (batch.ok()) return Report(call.CheckBatch(*batch));
  if (absl::IsOutOfRange(batch.status())) return Report(call.CheckEnd());
  SettleQueueError(step, batch.status(), queue);
}

void Client::Reset(const Step& step, const QueueHandle& queue) {
  QueueCall call(queue, workload_.journal());
  const absl::Status status = queue.queue->Reset(step.training.position);
  status.ok() ? call.NoteReset(step.training.position) : SettleQueueError(step, status, queue);
}

}  // namespace temper
