// `temper train`: the flags, signals and output around a TrainingRun.

#include <array>
#include <filesystem>
#include <limits>
#include <optional>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include "cli/cluster_training.h"
#include "cli/command.h"
#include "cli/data_flags.h"
#include "cli/model_flags.h"
#include "cli/progress.h"
#include "cli/stop_signals.h"
#include "runtime/base/enum_names.h"
#include "runtime/base/file_system.h"
#include "runtime/base/output_check.h"
#include "runtime/onnx/external_data.h"
#include "runtime/onnx/model.h"
#include "runtime/op/dispatch.h"
#include "runtime/train/output_files.h"
#include "runtime/train/training_run.h"

namespace temper {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxEpochs = 1'000'000;
constexpr int64_t kMaxBatch = 1'000'000;
constexpr int64_t kMaxReaders = 64;

// In the order of kOptimizerNumbers.
constexpr auto kNumberHelp = std::to_array<const char*>(
    {"The size of an update", "The share of the velocity that sgd and rmsprop keep",
     "The share of its running means that rmsprop keeps",
     "The share of its running mean that Adam keeps",
     "The share of its running mean square that Adam keeps",
     "Added to the divisor of rmsprop and Adam", "The strength of ftrl's L1 regularization",
     "The strength of ftrl's L2 regularization",
     "The power of the accumulated squares by which ftrl's learning rate falls",
     "The value from which ftrl's squares accumulate"});
static_assert(kNumberHelp.size() == kOptimizerNumbers.size());

// What the user can do about an error, by its reason.
constexpr auto kAdvice = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{reasons::kDiverged, "try a lower --learning-rate"},
     {reasons::kOverflowed, "try --precision bf16, a smaller --scale or a lower --learning-rate"},
     {reasons::kInitialLossNotFinite, "check the model, the labels and --scale"},
     {reasons::kInitialWeightNotFinite, "if it is a constant, leave it out with --freeze"},
     {reasons::kFixedBatchSize,
      "export the model with an open batch size, or give its own as --batch"}});

// Appends `advice` to the message of a failure that has `reason`, and leaves any other status
// alone.
absl::Status WithAdvice(const absl::Status& status, std::string_view reason,
                        std::string_view advice) {
  if (!HasReason(status, reason)) return status;
  return WithDetails({status.code(), absl::StrCat(status.message(), "; ", advice)},
                     DetailsOf(status));
}

// Returns a failure of the run as the command reports it.
absl::Status ForUser(absl::Status failure) {
  // These two come from the paths that the user gave, so they get the exit status of bad input.
  if (absl::IsNotFound(failure) || HasReason(failure, reasons::kCheckpointInUse))
    return Invalid(failure.message());
  for (const auto& [reason, advice] : kAdvice) failure = WithAdvice(failure, reason, advice);
  return failure;
}

// Returns "1 step" or "2 steps".
std::string CountWithNoun(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FlagOf(std::string_view name) { return "--" + absl::StrReplaceAll(name, {{"_", "-"}}); }

// Refuses a hyperparameter that differs from its default, but that the optimizer would ignore.
absl::Status CheckSettingsAreUsed(const OptimizerOptions& given) {
  std::vector<std::string_view> changed;
  for (const auto& [name, member] : kOptimizerNumbers) {
    if (given.*member != OptimizerOptions().*member) changed.push_back(name);
  }
  if (given.nesterov) changed.emplace_back("nesterov");
  if (given.centered) changed.emplace_back("centered");
  for (const std::string_view name : changed) {
    if (!given.Uses(name))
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

// Returns the output that is the model's own loss, or "" for a classifier.
std::string OwnLossOf(const Graph& model) {
  if (std::ranges::count(model.outputs, "loss", &Port::name) > 0) return "loss";
  const bool is_scalar = !model.outputs.empty() && model.outputs[0].declared &&
                         model.outputs[0].declared->FixedDims() == Dims();
  return is_scalar ? model.outputs[0].name : "";
}

// The workers' results are averaged, but the elements of a loss are added up.
absl::Status CheckLossIsOneNumber(const Graph& model, const std::string& loss) {
  const auto output = std::ranges::find(model.outputs, loss, &Port::name);
  if (output == model.outputs.end() || !output->declared || !output->declared->dims ||
      std::ranges::all_of(*output->declared->dims,
                          [](const DeclaredDim& dim) { return dim.size == 1; }))
    return absl::OkStatus();
  return Invalid("the loss is ", output->declared->ToString(),
                 "; with workers it must be one number, the batch's mean");
}

class TrainCommand final : public Command {
 public:
  Help help() const override {
    return {"train", "Train a model, or resume from its checkpoint",
            "temper train model.onnx --data mnist --epochs 3 --checkpoint run.safetensors --export "
            "trained.onnx"};
  }

  void Declare(Flags& flags) override {
    flags.Required("MODEL", model_,
                   "A classifier, whose first output scores each class, or a model with a loss");
    flags.Text("--loss", options_.loss,
               "The output that is the loss; by default one named loss, or a scalar first output");
    data_.Declare(flags);
    flags.Text("--checkpoint", options_.checkpoint,
               "Saved after each epoch and on a signal; if it exists, training resumes from it");
    flags.Time("--save-every", options_.save_interval,
               "Also save the checkpoint within an epoch, this often");
    flags.Text("--start-from", options_.start_from,
               "A checkpoint whose weights a new run begins with, in the place of the model's");
    flags.Text("--export", export_, "Where to write the trained model");
    flags.Integer("--epochs", options_.epochs, 1, kMaxEpochs,
                  "How many epochs in all, those of the checkpoint included");
    flags.Integer(
        "--batch", options_.batch_size, 0, kMaxBatch,
        "Examples in a batch; 0 means the model's own number if that is above 1, or else 64");
    flags.Integer("--seed", seed_, 0, std::numeric_limits<int64_t>::max(),
                  "The seed for shuffling and dropout; a checkpoint keeps its own");
    flags.Repeated("--freeze", options_.frozen_prefixes,
                   "Do not train the weights whose names begin with this");
    flags.Repeated("--unfreeze", options_.unfrozen_prefixes,
                   "Train the initializers whose names begin with this, though they look constant");
    flags.Integer("--readers", options_.readers, 1, kMaxReaders, "Threads that prepare batches");
    OptimizerOptions& optimizer = options_.trainer.optimizer;
    flags.Choice("--optimizer", optimizer_, OptimizerOptions::kKindNames,
                 "How gradients change the weights");
    for (size_t i = 0; const auto& [name, member] : kOptimizerNumbers)
      flags.Number(FlagOf(name), optimizer.*member, kNumberHelp[i++]);
    flags.Switch("--nesterov", optimizer.nesterov, "Use Nesterov's momentum in sgd and Adam");
    flags.Switch("--centered", optimizer.centered,
                 "Make rmsprop divide by the gradient's standard deviation");
    flags.Choice("--precision", precision_, EnumNames<Precision>(),
                 "That of convolutions and matrix products; the weights stay fp32");
    cluster_.Declare(flags);
    runtime_.Declare(flags);
  }

  absl::StatusOr<Report> Run() override {
    const auto& kinds = OptimizerOptions::kKindNames;
    options_.trainer.optimizer.kind =
        static_cast<OptimizerOptions::Kind>(std::ranges::find(kinds, optimizer_) - kinds.begin());
    options_.trainer.seed = seed_;
    options_.trainer.precision = EnumNamed<Precision>(precision_).value();
    options_.trainer.kernels = runtime_.session_options().kernels;
    ABSL_RETURN_IF_ERROR(CheckSettingsAreUsed(options_.trainer.optimizer));
    if (export_.empty() && options_.checkpoint.empty())
      return Invalid("the result would be lost; give --checkpoint or --export");
    ABSL_ASSIGN_OR_RETURN(role_, cluster_.Role());
    absl::StatusOr<Report> report = is_worker() ? Work() : TrainAndExport();
    if (!report.ok()) return ForUser(report.status());
    return report;
  }

 private:
  bool is_worker() const { return role_ && !role_->is_server(); }

  absl::StatusOr<Report> Work() {
    // Only the server's optimizer is used, and plain SGD has the least state.
    options_.trainer.optimizer = {};
    runtime_.ShareCores(role_.value().neighbors);
    const absl::StatusOr<int64_t> updates = WorkForRun(role_.value(), [&] { return Prepare(); });
    if (Interrupted()) return Report{.exit = static_cast<Exit>(128 + StopSignal())};
    ABSL_RETURN_IF_ERROR(updates.status());
    const int rank = role_.value().rank;
    return Report{.json = {{"rank", rank}, {"updates", *updates}},
                  .text = absl::StrCat("worker ", rank, " is done after ",
                                       CountWithNoun(*updates, "update"), "\n")};
  }

  absl::StatusOr<Report> TrainAndExport() {
    ABSL_ASSIGN_OR_RETURN(TrainingRun run, Prepare());
    CatchStopSignals(SecondCtrlC::kIsNoted);
    ABSL_RETURN_IF_ERROR(
        WithAdvice(run.OpenCheckpoint(), reasons::kCheckpointMismatch,
                   "resume with what it was made with, or begin a new run from its weights with "
                   "--start-from and another --checkpoint"));
    ABSL_ASSIGN_OR_RETURN(const WeightChoice choice, run.Choice());
    Progress().Note(data_.columns_text() + ListOf(choice));
    if (const absl::Status trained = TrainWithProgress(run); !trained.ok())
      return run.HasWorkWorthSaving() ? SaveAfter(trained, run) : trained;
    // A signal that comes after this line is too late to stop the export.
    const int signal = StopSignal();
    if (signal != 0) {
      ABSL_RETURN_IF_ERROR(EnsureCheckpoint(run));
      return Describe(run, choice, std::nullopt, signal);
    }
    if (run.step() > 0 && run.loss_scaling().skipped_steps == run.step())
      return Invalid("no weight has changed, since the gradients of all ", run.step(),
                     " steps have overflowed; train for longer, or with --precision bf16");
    if (!export_.empty()) earlier_data_ = ExternalDataFiles(export_);
    if (const absl::Status exported = Export(run); !exported.ok()) return SaveAfter(exported, run);
    ABSL_ASSIGN_OR_RETURN(const std::optional<double> on_test_set, run.Evaluate(Interrupted));
    return Describe(run, choice, on_test_set, /*signal=*/0);
  }

  absl::StatusOr<TrainingRun> Prepare() {
    ABSL_ASSIGN_OR_RETURN(auto runtime, runtime_.MakeRuntime());
    ABSL_ASSIGN_OR_RETURN(Graph model,
                          LoadModel(model_, nullptr, &runtime->environment().registry));
    if (model.inputs.empty()) return Invalid("the model has no input");
    if (options_.loss.empty()) options_.loss = OwnLossOf(model);
    if (role_) ABSL_RETURN_IF_ERROR(CheckLossIsOneNumber(model, options_.loss));
    ABSL_ASSIGN_OR_RETURN(TrainingData data,
                          data_.Read(model, /*is_classifier=*/options_.loss.empty(),
                                     /*with_test_set=*/!is_worker()));
    if (!is_worker()) ABSL_RETURN_IF_ERROR(CheckOutputs(data_.files()));
    return TrainingRun::Prepare(std::move(runtime), std::move(model), std::move(data), options_);
  }

  // Checks before training, not hours later, that the outputs can be written and destroy none of
  // `inputs`. A --checkpoint that holds something else is refused when the run reads it.
  absl::Status CheckOutputs(std::vector<fs::path> inputs) const {
    const std::string& checkpoint = options_.checkpoint;
    if (!options_.start_from.empty()) {
      if (!checkpoint.empty() && IsSameFile(checkpoint, options_.start_from))
        return Invalid("--checkpoint would replace ", options_.start_from,
                       ", from which the run starts; choose another path");
      inputs.emplace_back(options_.start_from);
    }
    if (export_.empty()) return absl::OkStatus();
    inputs.emplace_back(model_);
    if (!checkpoint.empty()) inputs.emplace_back(checkpoint);
    ABSL_RETURN_IF_ERROR(InContext(CheckModelOutput(export_, inputs), "--export"));
    if (IsTextModelPath(export_))
      return Invalid(export_, ": --export writes binary ONNX; name it *.onnx");
    return InContext(CheckReplaceable(*SystemFiles(), export_), "--export");
  }

  absl::Status TrainWithProgress(TrainingRun& run) const {
    Progress progress;
    const auto show = [&](const RunProgress& taken) {
      const std::string line = absl::StrFormat("epoch %d of %d, step %d, loss %.4f", taken.epoch,
                                               options_.epochs, taken.step, taken.loss);
      if (taken.ends_epoch) {
        progress.Note(line);
      } else {
        progress.Show(run.epochs_done() / static_cast<double>(options_.epochs), line);
      }
    };
    if (!role_) return run.Train(show, Interrupted);
    return run.TrainBy([&](TrainingRun::GoOn go_on) { return ServeRun(role_.value(), run, go_on); },
                       show);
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
    return run.SaveBeside(export_);
  }

  // Saves the run if it can, and returns `failure` with the name of the checkpoint.
  absl::Status SaveAfter(const absl::Status& failure, TrainingRun& run) const {
    if (!EnsureCheckpoint(run).ok()) return failure;
    return InContext(failure, absl::StrCat("the run is saved in ", run.checkpoint(),
                                           export_.empty() ? "" : ", but not exported"));
  }

  // `signal` is the one that interrupted the run, or 0.
  Report Describe(const TrainingRun& run, const WeightChoice& choice,
                  std::optional<double> on_test_set, int signal) const {
    const std::optional<double> accuracy = options_.loss.empty() ? on_test_set : std::nullopt;
    const std::optional<double> test_loss = options_.loss.empty() ? std::nullopt : on_test_set;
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
                           {"test_loss", or_null(test_loss.has_value(), test_loss.value_or(0))},
                           {"loss_scale", run.loss_scaling().scale},
                           {"skipped_steps", run.loss_scaling().skipped_steps},
                           {"interrupted", interrupted},
                           {"checkpoint", or_null(!run.checkpoint().empty(), run.checkpoint())},
                           {"exported", or_null(exported, export_)},
                           {"earlier_data", earlier_data_},
                           {"classes", data_.class_names()},
                           {"trained", choice.trained},
                           {"fixed", choice.fixed}}};
    if (run.first_step() > 0)
      absl::StrAppend(&report.text, "resumed after step ", run.first_step(), "\n");
    if (run.step() == run.first_step() && !interrupted)
      absl::StrAppend(&report.text, "nothing was left to do; raise --epochs to go on\n");
    absl::StrAppendFormat(&report.text, "%s after %s, %.2f epochs\n",
                          interrupted ? "interrupted" : "done", CountWithNoun(run.step(), "step"),
                          run.epochs_done());
    if (run.loss()) absl::StrAppendFormat(&report.text, "loss: %.4f\n", run.loss().value());
    if (accuracy) absl::StrAppendFormat(&report.text, "test accuracy: %.2f%%\n", 100 * *accuracy);
    if (test_loss) absl::StrAppendFormat(&report.text, "test loss: %.4f\n", *test_loss);
    if (options_.trainer.precision != Precision::kFp32) {
      absl::StrAppendFormat(&report.text, "loss scale: %g, after %s that overflowed\n",
                            run.loss_scaling().scale,
                            CountWithNoun(run.loss_scaling().skipped_steps, "step"));
    }
    if (!run.checkpoint().empty()) {
      const char* const advice = options_.checkpoint.empty()
                                     ? "; give it as --checkpoint to resume\n"
                                     : "; the same command resumes from it\n";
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
  std::set<std::string> earlier_data_;  // The data files of the model that the export replaces.
  std::string optimizer_ = "adam";
  std::string precision_ = "fp32";
  int64_t seed_ = 0;
  TrainingRunOptions options_;
  DataFlags data_;
  ClusterFlags cluster_;
  std::optional<ClusterRole> role_;
  RuntimeFlags runtime_;
};

}  // namespace

std::unique_ptr<Command> MakeTrainCommand() { return std::make_unique<TrainCommand>(); }

}  // namespace temper
