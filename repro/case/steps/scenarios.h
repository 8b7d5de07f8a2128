#pragma once

#include <array>

#include "repro/case/step_fields.h"
#include "runtime/base/limits.h"

// A scenario is one step that makes an object of the API, takes a list of actions on it,
// and compares each outcome with a plain model of that object.
//
// An action is a name from its kind's `kActions`, and a number from which the details follow, such
// as the elements of a batch: "step 7". No action depends on another, so any can be left out.
namespace temper {

constexpr StepKind ScenarioKind(std::string_view name) {
  return {.name = name, .work = name, .joins = true, .is_scenario = true};
}

// Trains a graph that the plain model of repro/oracles/plain_model.h can run.
struct TrainerScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("trainer_scenario");
  static constexpr auto kActions = std::to_array<std::string_view>(
      {"step",        "train",    "bad_step",   "snapshot", "restore", "jump",   "mismatch",
       "other_model", "unfreeze", "save",       "load",     "resume",  "repeat", "export",
       "lock_many",   "race",     "not_finite", "digest",   "saves",   "rival",  "holdings"});
  StepFields fields() {
    return {field::GraphName(graph),
            field::OnRuntime(runtime),
            field::OptimizerSettings(optimizer),
            field::Seed(seed),
            field::Integer("classes", classes, 0, 1000),
            field::Texts("parameters", parameters),
            field::Texts("also_trained", also_trained),
            field::ExpectedTexts("trained", trained),
            field::Flag("real_files", real_files),
            field::Texts("actions", actions)};
  }

  std::string graph;
  std::string runtime = std::string(kMainRuntime);
  OptimizerOptions optimizer;
  int64_t seed = 0;
  int64_t classes = 0;  // Unless 0, the loss is the cross-entropy, with labels below this number.
  std::vector<std::string> parameters;
  std::vector<std::string> also_trained;
  std::vector<std::string> trained;  // Unless empty, the weights that the trainer must choose.
  bool real_files = false;           // Uses a temporary folder, and a runtime of its own.
  std::vector<std::string> actions;
};

// Pulls from a queue of generated columns. `seed` decides their types, and the shuffle.
struct QueueScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("queue_scenario");
  static constexpr auto kActions = std::to_array<std::string_view>(
      {"pull", "epoch", "reset", "reopen", "race", "close", "bad_options"});
  StepFields fields() {
    return {field::OnRuntime(runtime),
            field::Seed(seed),
            field::Integer("examples", examples, 1, 100'000),
            field::Integer("batch", batch, 1, 100'000),
            field::Integer("epochs", epochs, 0, 10'000),
            field::Flag("shuffle", shuffle),
            field::Flag("whole_batches", whole_batches),
            field::Integer("capacity", capacity, 1, kMaxPrefetchedBatches),
            field::Integer("workers", workers, 1, kMaxCaseThreads),
            field::Texts("actions", actions)};
  }

  std::string runtime = std::string(kMainRuntime);
  int64_t seed = 0;
  int64_t examples = 8;
  int64_t batch = 1;
  int64_t epochs = 0;
  bool shuffle = false;
  bool whole_batches = false;
  int64_t capacity = 2;
  int64_t workers = 1;
  std::vector<std::string> actions;
};

// Pushes to and pulls from a store of generated parameters. `seed` decides their types.
struct StoreScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("store_scenario");
  static constexpr auto kActions =
      std::to_array<std::string_view>({"push", "round", "pull", "bad_call", "race", "finalize"});
  StepFields fields() {
    return {field::OnRuntime(runtime), field::OptimizerSettings(optimizer), field::Seed(seed),
            field::Integer("workers", workers, 1, kMaxCaseThreads),
            field::Texts("actions", actions)};
  }

  std::string runtime = std::string(kMainRuntime);
  OptimizerOptions optimizer;
  int64_t seed = 0;
  int64_t workers = 1;
  std::vector<std::string> actions;
};

// Asks Differentiate or a tape for some of a graph's gradients, in double.
struct GradientScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("gradient_scenario");
  static constexpr auto kActions = std::to_array<std::string_view>({"differentiate", "tape"});
  StepFields fields() {
    return {field::GraphName(graph),
            field::OnRuntime(runtime),
            field::Texts("of", of),
            field::Texts("wrt", wrt),
            field::Flag("weighted", weighted),
            field::Texts("actions", actions)};
  }

  std::string graph;
  std::string runtime = std::string(kMainRuntime);
  std::vector<std::string> of;   // Empty means all outputs.
  std::vector<std::string> wrt;  // Empty means all floating-point inputs.
  bool weighted = false;
  std::vector<std::string> actions;
};

// Writes, locks and reads real files in a temporary folder.
struct FileScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("file_scenario");
  static constexpr auto kActions = std::to_array<std::string_view>(
      {"replace", "lock", "bad_path", "checkpoint", "foreign_checkpoint", "npy", "idx", "digest",
       "failing_replace"});
  StepFields fields() { return {field::OnRuntime(runtime), field::Texts("actions", actions)}; }

  std::string runtime = std::string(kMainRuntime);
  std::vector<std::string> actions;
};

// Trains a small classifier as `temper train` does, in several runs that share a real checkpoint.
struct ClassifierScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("classifier_scenario");
  static constexpr auto kActions =
      std::to_array<std::string_view>({"interrupt", "finish", "other_data"});
  StepFields fields() {
    return {field::OnRuntime(runtime),
            field::OptimizerSettings(optimizer),
            field::Seed(seed),
            field::Integer("examples", examples, 1, 1000),
            field::Integer("batch", batch, 1, 1000),
            field::Integer("epochs", epochs, 1, 100),
            field::Texts("actions", actions)};
  }

  std::string runtime = std::string(kMainRuntime);
  OptimizerOptions optimizer;
  int64_t seed = 0;
  int64_t examples = 4;
  int64_t batch = 2;
  int64_t epochs = 1;
  std::vector<std::string> actions;
};

// Each action makes objects of one kind on a runtime of its own, and compares the memory that they
// hold after each call with what they need.
struct MemoryScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("memory_scenario");
  static constexpr auto kActions =
      std::to_array<std::string_view>({"cache", "queue", "store", "eager", "tape"});
  StepFields fields() { return {field::OnRuntime(runtime), field::Texts("actions", actions)}; }

  std::string runtime = std::string(kMainRuntime);
  std::vector<std::string> actions;
};

// Makes objects that hold real locks, descriptors and threads, and forks children that use and drop
// them. The parent's objects must not notice.
struct ForkScenarioStep {
  static constexpr StepKind kKind = [] {
    StepKind kind = ScenarioKind("fork_scenario");
    kind.needs_process = true;
    return kind;
  }();
  static constexpr auto kActions = std::to_array<std::string_view>(
      {"fork", "lock", "save", "file_lock", "open_file", "queue", "store"});
  StepFields fields() { return {field::OnRuntime(runtime), field::Texts("actions", actions)}; }

  std::string runtime = std::string(kMainRuntime);
  std::vector<std::string> actions;
};

// Runs a small decoder whose session keeps state. `seed` decides the model.
struct StateScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("state_scenario");
  static constexpr auto kActions = std::to_array<std::string_view>(
      {"run", "submit", "bad_run", "timeout", "bind", "set", "reset", "switch", "race", "bad_call",
       "close", "run_on_gpu"});
  StepFields fields() {
    return {field::OnRuntime(runtime), field::Seed(seed), field::Texts("actions", actions)};
  }

  std::string runtime = std::string(kMainRuntime);
  int64_t seed = 0;
  std::vector<std::string> actions;
};

// Each action lets work end in some way on a runtime of its own, and checks who is told and when.
struct CompletionScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("completion_scenario");
  static constexpr auto kActions =
      std::to_array<std::string_view>({"callback", "late_run", "late_task", "late_in_queue"});
  StepFields fields() { return {field::OnRuntime(runtime), field::Texts("actions", actions)}; }

  std::string runtime = std::string(kMainRuntime);
  std::vector<std::string> actions;
};

// Each action measures, on a runtime of its own, that a session does some work only once or gives
// some memory back.
struct ReuseScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("reuse_scenario");
  static constexpr auto kActions =
      std::to_array<std::string_view>({"weight", "plan", "give_way", "past", "shortage"});
  StepFields fields() { return {field::OnRuntime(runtime), field::Texts("actions", actions)}; }

  std::string runtime = std::string(kMainRuntime);
  std::vector<std::string> actions;
};

// Serves a graph to clients on a simulated network. Its requests have the graph's data, with other
// seeds, and with other sizes where those are open.
struct ServerScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("server_scenario");
  static constexpr auto kActions = std::to_array<std::string_view>(
      {"burst", "request", "bad_request", "bad_values", "slow", "reload", "bad_reload", "drain",
       "mishap", "wait", "inspect"});
  StepFields fields() {
    return {field::GraphName(graph),
            field::OnRuntime(runtime),
            field::Integer("max_queue", max_queue, 1, 1000),
            field::Integer("max_batch", max_batch, 1, 1000),
            field::Integer("concurrency", concurrency, 1, kMaxCaseThreads),
            field::Texts("actions", actions)};
  }

  std::string graph;
  std::string runtime = std::string(kMainRuntime);
  int64_t max_queue = 16;
  int64_t max_batch = 8;
  int64_t concurrency = 1;
  std::vector<std::string> actions;
};

// Trains a small classifier with a parameter server and its workers, on a simulated network. `seed`
// decides the model and the examples.
struct ClusterScenarioStep {
  static constexpr StepKind kKind = ScenarioKind("cluster_scenario");
  static constexpr auto kActions = std::to_array<std::string_view>(
      {"advance", "mishap", "cut", "restart_worker", "kill_worker", "restart_server", "stop_server",
       "save", "wait", "stranger"});
  StepFields fields() {
    return {field::OnRuntime(runtime),
            field::OptimizerSettings(optimizer),
            field::Seed(seed),
            field::Text("precision", precision),
            field::Integer("workers", workers, 1, kMaxCaseThreads),
            field::Integer("examples", examples, 1, 1000),
            field::Integer("batch", batch, 1, 1000),
            field::Integer("epochs", epochs, 1, 100),
            field::Texts("actions", actions)};
  }

  std::string runtime = std::string(kMainRuntime);
  OptimizerOptions optimizer;
  int64_t seed = 0;
  std::string precision = "fp32";
  int64_t workers = 1;
  int64_t examples = 4;
  int64_t batch = 4;
  int64_t epochs = 1;
  std::vector<std::string> actions;
};

using ScenarioSteps =
    StepList<TrainerScenarioStep, QueueScenarioStep, StoreScenarioStep, GradientScenarioStep,
             FileScenarioStep, ClassifierScenarioStep, MemoryScenarioStep, ForkScenarioStep,
             StateScenarioStep, CompletionScenarioStep, ReuseScenarioStep, ServerScenarioStep,
             ClusterScenarioStep>;

}  // namespace temper
