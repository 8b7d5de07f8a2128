#pragma once

#include "repro/case/step_fields.h"
#include "runtime/base/limits.h"

// The steps that make and use data queues. The ranges admit 0 where a queue must refuse it.
namespace temper {

// Makes a queue of generated examples. The graph's inputs give the types of one batch.
struct QueueStep {
  static constexpr StepKind kKind = {.name = "queue", .work = "queue", .affects_outcomes = true};
  StepFields fields() {
    return {field::GraphName(graph),
            field::OnRuntime(runtime),
            field::Seed(seed),
            field::Integer("examples", examples, 0, 10'000),
            field::Integer("epochs", epochs, 0, 10'000),
            field::Flag("shuffle", shuffle),
            field::Integer("capacity", capacity, 0, kMaxPrefetchedBatches),
            field::Integer("workers", workers, 0, kMaxCaseThreads),
            field::Integer("position", position, 0, kMaxTrainingCount),
            field::OtherHandle("from", HandleKind::kTrainer, from).Excluding("position"),
            field::Defines(HandleKind::kQueue, as),
            field::Error(error)};
  }

  std::string graph;
  std::string runtime = std::string(kMainRuntime);
  int64_t seed = 0;  // Of the shuffle.
  int64_t examples = 8;
  int64_t epochs = 0;  // With 0, the queue never ends.
  bool shuffle = false;
  int64_t capacity = 2;
  int64_t workers = 1;   // The threads that prefetch batches.
  int64_t position = 0;  // The number of examples to skip.
  std::string from;      // A trainer whose data position replaces `position`, or empty.
  std::string as;
  std::optional<std::string> error;
};

// Takes the next batch and checks it.
struct PullBatchStep {
  static constexpr StepKind kKind = {
      .name = "pull", .chosen_by = "queue", .work = "pull", .affects_outcomes = true};
  StepFields fields() { return {field::Subject(HandleKind::kQueue, queue), field::Error(error)}; }

  std::string queue;
  std::optional<std::string> error;
};

// Moves the queue to another position.
struct ResetStep {
  static constexpr StepKind kKind = {.name = "reset", .affects_outcomes = true};
  StepFields fields() {
    return {field::Subject(HandleKind::kQueue, queue),
            field::Integer("position", position, 0, kMaxTrainingCount)};
  }

  std::string queue;
  int64_t position = 0;
};

using QueueSteps = StepList<QueueStep, PullBatchStep, ResetStep>;

}  // namespace temper
