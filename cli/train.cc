#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/output_paths.h"
#include "cli/stop_signals.h"
#include "cli/training_run.h"
#include "runtime/base/file.h"
#include "runtime/onnx/external_data.h"
#include "runtime/onnx/model.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxEpochs = 1'000'000;
constexpr int64_t kMaxBatch = 1'000'000;
constexpr int64_t kMaxReaders = 64;

// In the order of kOptimizerNumbers.
constexpr std::array<const char*, kOptimizerNumbers.size()> kNumberHelp = {
    "The size of a step",
    "Of sgd and rmsprop",
    "Of rmsprop's averages",
    "Of Adam's mean",
    "Of Adam's mean square",
    "Added to a divisor of rmsprop and Adam",
    "Of ftrl",
    "Of ftrl",
    "Of ftrl's learning rate",
    "Of ftrl"};

std::string FlagOf(std::string_view name) { return "--" + absl::StrReplaceAll(name, {{"_", "-"}}); }

absl::Status CheckSettingsAreUsed(const OptimizerOptions& given) {
  // In the order of the kinds.
  const std::array<std::vector<std::string_view>, OptimizerOptions::kKindNames.size()> uses = {
      {{"momentum", "nesterov"},
       {"momentum", "decay", "centered", "epsilon"},
       {"nesterov", "beta1", "beta2", "epsilon"},
       {"nesterov", "beta1", "beta2", "epsilon"},
       {"l1", "l2", "power", "initial_accumulator"}}};
  std::vector<std::string_view> changed;
  for (const auto& [name, member] : std::span(kOptimizerNumbers).subspan(1)) {
    if (given.*member != OptimizerOptions().*member) changed.push_back(name);
  }
  if (given.nesterov) changed.emplace_back("nesterov");
  if (given.centered) changed.emplace_back("centered");
  for (const std::string_view name : changed) {
    if (std::ranges::count(uses.at(static_cast<size_t>(given.kind)), name) == 0)
      return Invalid("--optimizer is ", given.name(), ", which has no use for ", FlagOf(name));
  }
  return absl::OkStatus();
}

std::string ListOf(const WeightChoice& choice) {
  std::string text = absl::StrCat("trains: ", absl::StrJoin(choice.trained, ", "));
  for (const auto& [name, what] : choice.fixed)
    absl::StrAppend(&text, "\nleaves: ", name, ", as ", what, "; --unfreeze would train it");
  return text;
}

// A name beside the export that no file has.
std::string UnusedCheckpointName(const std::string& exported) {
  std::string name = exported + ".safetensors";
  std::error_code error;
  for (int number = 2; fs::exists(fs::symlink_status(name, error)); ++number)
    name = absl::StrCat(exported, ".", number, ".safetensors");
  return name;
}

class TrainCommand final : public Command {
 public:
  Help help() const override {
    return {"train", "Train a classifier, or go on from its checkpoint",
            "temper train model.onnx --data mnist --epochs 3 --checkpoint run.safetensors --export "
            "trained.onnx"};
  }

  void Declare(Flags& flags) override {
    flags.Required("MODEL", model_, "A model with one input, whose first output scores each class");
    data_.Declare(flags);
    flags.Text("--checkpoint", settings_.checkpoint,
               "Saved after each epoch and on a signal; if it exists, training goes on from it");
    flags.Text("--start-from", settings_.start_from,
               "A checkpoint whose weights a new run begins with, in the place of the model's");
    flags.Text("--export", export_, "Where to write the trained model");
    flags.Integer("--epochs", settings_.epochs, 1, kMaxEpochs,
                  "In all, those of the checkpoint included");
    flags.Integer(
        "--batch", settings_.batch, 0, kMaxBatch,
        "Examples in a step; 0 means the model's own number if that is above 1, or else 64");
    flags.Integer("--seed", seed_, 0, std::numeric_limits<int64_t>::max(),
                  "Of shuffling and dropout; a checkpoint keeps its own");
    flags.Repeated("--freeze", settings_.frozen, "Leave the weights whose names begin with this");
    flags.Repeated("--unfreeze", settings_.unfrozen,
                   "Train the initializers whose names begin with this, though they look constant");
    flags.Integer("--readers", settings_.readers, 1, kMaxReaders, "Threads that prepare batches");
    OptimizerOptions& optimizer = settings_.trainer.optimizer;
    flags.Choice("--optimizer", optimizer_, OptimizerOptions::kKindNames,
                 "How gradients change the weights");
    for (size_t i = 0; const auto& [name, member] : kOptimizerNumbers)
      flags.Number(FlagOf(name), optimizer.*member, kNumberHelp[i++]);
    flags.Switch("--nesterov", optimizer.nesterov, "Look ahead, in sgd and Adam");
    flags.Switch("--centered", optimizer.centered, "Divide by the variance, in rmsprop");
    runtime_.Declare(flags);
  }

  absl::StatusOr<Report> Run() override {
    const auto& kinds = OptimizerOptions::kKindNames;
    settings_.trainer.optimizer.kind =
        static_cast<OptimizerOptions::Kind>(std::ranges::find(kinds, optimizer_) - kinds.begin());
    settings_.trainer.seed = seed_;
    settings_.trainer.kernels = runtime_.session_options().kernels;
    ABSL_RETURN_IF_ERROR(CheckSettingsAreUsed(settings_.trainer.optimizer));
    if (export_.empty() && settings_.checkpoint.empty())
      return Invalid("the result would be lost; give --checkpoint or --export");
    ABSL_ASSIGN_OR_RETURN(TrainingRun run, Prepare());
    CatchStopSignals(SecondCtrlC::kIsNoted);
    ABSL_RETURN_IF_ERROR(run.OpenCheckpoint());
    ABSL_ASSIGN_OR_RETURN(const WeightChoice choice, run.Choice());
    Progress().Note(ListOf(choice));
    if (const absl::Status trained = run.Train(); !trained.ok())
      return run.HasSoundSteps() ? SaveAfter(trained, run) : trained;
    // A signal that comes later finds the work done.
    const int signal = StopSignal();
    if (signal != 0) {
      ABSL_RETURN_IF_ERROR(EnsureCheckpoint(run));
      return Describe(run, choice, std::nullopt, signal);
    }
    if (!export_.empty()) earlier_data_ = ExternalDataFiles(export_);
    if (const absl::Status exported = Export(run); !exported.ok()) return SaveAfter(exported, run);
    ABSL_ASSIGN_OR_RETURN(const std::optional<double> accuracy, run.TestAccuracy());
    return Describe(run, choice, accuracy, /*signal=*/0);
  }

 private:
  absl::StatusOr<TrainingRun> Prepare() {
    ABSL_ASSIGN_OR_RETURN(auto runtime, runtime_.MakeRuntime());
    ABSL_ASSIGN_OR_RETURN(Graph model,
                          LoadModel(model_, nullptr, &runtime->environment().registry));
    if (model.inputs.size() != 1)
      return Invalid("the model has ", model.inputs.size(), " inputs; a classifier has one");
    ABSL_ASSIGN_OR_RETURN(DataFlags::Sets data, data_.Read(model.inputs[0]));
    ABSL_RETURN_IF_ERROR(CheckOutputs(data.files));
    return TrainingRun::Prepare(std::move(runtime), std::move(model), std::move(data), settings_);
  }

  // Now, rather than after hours of training. A file that is no checkpoint is refused as it is
  // read.
  absl::Status CheckOutputs(std::vector<fs::path> inputs) const {
    const std::string& checkpoint = settings_.checkpoint;
    if (!settings_.start_from.empty()) {
      if (!checkpoint.empty() && IsSameFile(checkpoint, settings_.start_from))
        return Invalid("--checkpoint would replace ", settings_.start_from,
                       ", from which the run starts; choose another path");
      inputs.emplace_back(settings_.start_from);
    }
    if (export_.empty()) return absl::OkStatus();
    inputs.emplace_back(model_);
    if (!checkpoint.empty()) inputs.emplace_back(checkpoint);
    ABSL_RETURN_IF_ERROR(
        InContext(CheckOutput(export_, inputs, "a model",
                              [](const fs::path& path) { return LoadModel(path).ok(); }),
                  "--export"));
    if (const fs::path ending = fs::path(export_).extension();
        ending == ".onnxtxt" || ending == ".onnxtext" || ending == ".txt")
      return Invalid(export_, ": --export writes binary ONNX; name it *.onnx");
    return InContext(CheckReplaceable(*SystemFiles(), export_), "--export");
  }

  absl::Status Export(const TrainingRun& run) const {
    if (export_.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const Graph trained, run.Export());
    return SaveModel(trained, export_);
  }

  // A run that ends with neither an export nor a checkpoint would be lost.
  absl::Status EnsureCheckpoint(TrainingRun& run) const {
    if (run.IsSaved()) return absl::OkStatus();
    if (export_.empty()) return Invalid("there is no --export to save the run beside");
    const std::string path = UnusedCheckpointName(export_);
    // A save keeps the mode of this empty file, so the weights are never less private than the
    // export.
    std::error_code error;
    if (fs::is_regular_file(export_, error))
      ABSL_RETURN_IF_ERROR(InContext(SystemFiles()->CreateLike(path, export_).status(), path));
    absl::Status saved = run.SaveAs(path);
    if (!saved.ok() && fs::is_empty(path, error)) SystemFiles()->Remove(path);
    return saved;
  }

  // Returns the failure, and with it where the run is saved.
  absl::Status SaveAfter(const absl::Status& failure, TrainingRun& run) const {
    if (!EnsureCheckpoint(run).ok()) return failure;
    return InContext(failure, absl::StrCat("the run is saved in ", run.checkpoint(),
                                           export_.empty() ? "" : ", but not exported"));
  }

  // `signal` is the one that interrupted the run, or 0.
  Report Describe(const TrainingRun& run, const WeightChoice& choice,
                  std::optional<double> accuracy, int signal) const {
    const bool interrupted = signal != 0, exported = !interrupted && !export_.empty();
    const auto or_null = [](bool present, const auto& value) {
      return present ? Json(value) : Json();
    };
    Report report{.exit = interrupted ? static_cast<Exit>(128 + signal) : Exit::kClean,
                  .json = {{"first_step", run.first_step()},
                           {"steps", run.step()},
                           {"epochs", run.epochs_done()},
                           {"loss", or_null(run.loss().has_value(), run.loss().value_or(0))},
                           {"test_accuracy", or_null(accuracy.has_value(), accuracy.value_or(0))},
                           {"interrupted", interrupted},
                           {"checkpoint", or_null(!run.checkpoint().empty(), run.checkpoint())},
                           {"exported", or_null(exported, export_)},
                           {"earlier_data", earlier_data_},
                           {"trained", choice.trained},
                           {"fixed", choice.fixed}}};
    if (run.first_step() > 0)
      absl::StrAppend(&report.text, "resumed after step ", run.first_step(), "\n");
    if (run.step() == run.first_step() && !interrupted)
      absl::StrAppend(&report.text, "nothing was left to do; raise --epochs to go on\n");
    absl::StrAppendFormat(&report.text, "%s after %d steps, %.2f epochs\n",
                          interrupted ? "interrupted" : "done", run.step(), run.epochs_done());
    if (run.loss()) absl::StrAppendFormat(&report.text, "loss: %.4f\n", run.loss().value());
    if (accuracy) absl::StrAppendFormat(&report.text, "test accuracy: %.2f%%\n", 100 * *accuracy);
    if (!run.checkpoint().empty()) {
      const char* const advice = settings_.checkpoint.empty()
                                     ? "; give it as --checkpoint to go on\n"
                                     : "; the same command goes on from it\n";
      absl::StrAppend(&report.text, "checkpoint: ", run.checkpoint(), interrupted ? advice : "\n");
    }
    if (exported) absl::StrAppend(&report.text, "model: ", export_, "\n");
    for (const std::string& file : earlier_data_) {
      absl::StrAppend(&report.text, file,
                      " held the weights of the replaced model; delete it once no other model "
                      "needs it\n");
    }
    return report;
  }

  std::string model_;
  std::string export_;
  std::set<std::string> earlier_data_;  // The files that the model at `export_` had beside it.
  std::string optimizer_ = "adam";
  int64_t seed_ = 0;
  RunSettings settings_;
  DataFlags data_;
  RuntimeFlags runtime_;
};

}  // namespace

std::unique_ptr<Command> MakeTrainCommand() { return std::make_unique<TrainCommand>(); }

}  // namespace temper
