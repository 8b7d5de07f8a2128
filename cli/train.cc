#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/training_run.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"

namespace temper {
namespace {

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
               "Saved after each epoch and on Ctrl-C; if it exists, training goes on from it");
    flags.Text("--export", export_, "Where to write the trained model");
    flags.Integer("--epochs", settings_.epochs, 1, kMaxEpochs,
                  "In all, those of the checkpoint included");
    flags.Integer(
        "--batch", settings_.batch, 0, kMaxBatch,
        "Examples in a step; 0 means the model's own number if that is above 1, or else 64");
    flags.Integer("--seed", seed_, 0, std::numeric_limits<int64_t>::max(),
                  "Of shuffling and dropout; a checkpoint keeps its own");
    flags.Repeated("--freeze", settings_.frozen, "Leave the weights whose names begin with this");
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
    ABSL_RETURN_IF_ERROR(CheckOutputs());
    ABSL_ASSIGN_OR_RETURN(auto runtime, runtime_.MakeRuntime());
    ABSL_ASSIGN_OR_RETURN(Graph model,
                          LoadModel(model_, nullptr, &runtime->environment().registry));
    ABSL_ASSIGN_OR_RETURN(TrainingRun run, TrainingRun::Start(std::move(runtime), std::move(model),
                                                              data_, settings_));
    CatchInterrupts();
    ABSL_RETURN_IF_ERROR(run.Train());
    // Without a checkpoint, the export is all that an interrupted run can leave.
    const bool exports = !export_.empty() && (!Interrupted() || settings_.checkpoint.empty());
    if (exports) {
      ABSL_ASSIGN_OR_RETURN(const Graph trained, run.Export());
      ABSL_ASSIGN_OR_RETURN(const std::string bytes, SerializeModel(trained));
      ABSL_RETURN_IF_ERROR(WriteFile(export_, bytes));
    }
    ABSL_ASSIGN_OR_RETURN(const std::optional<double> accuracy,
                          Interrupted() ? std::nullopt : run.TestAccuracy());
    return Describe(run, accuracy, exports);
  }

 private:
  // Now, rather than after hours of training.
  absl::Status CheckOutputs() const {
    namespace fs = std::filesystem;
    if (export_.empty() && settings_.checkpoint.empty())
      return Invalid("the result would be lost; give --checkpoint or --export");
    if (export_.empty()) return absl::OkStatus();
    std::error_code error;
    for (const std::string& other : {settings_.checkpoint, model_}) {
      if (fs::weakly_canonical(export_, error) == fs::weakly_canonical(other, error))
        return Invalid("--export would replace ", other);
    }
    if (const fs::path ending = fs::path(export_).extension();
        ending == ".onnxtxt" || ending == ".onnxtext" || ending == ".txt")
      return Invalid(export_, ": --export writes binary ONNX; name it *.onnx");
    if (fs::exists(export_, error) && (!fs::is_regular_file(export_, error) ||
                                       (!fs::is_empty(export_, error) && !LoadModel(export_).ok())))
      return Invalid(export_, ": --export replaces only a model");
    const std::string probe = export_ + ".partial";
    ABSL_RETURN_IF_ERROR(InContext(WriteFile(probe, ""), "--export"));
    fs::remove(probe, error);
    return absl::OkStatus();
  }

  Report Describe(const TrainingRun& run, std::optional<double> accuracy, bool exported) const {
    const auto or_null = [](bool present, const auto& value) {
      return present ? Json(value) : Json();
    };
    Report report{
        .json = {{"first_step", run.first_step()},
                 {"steps", run.step()},
                 {"epochs", run.epochs_done()},
                 {"loss", or_null(run.loss().has_value(), run.loss().value_or(0))},
                 {"test_accuracy", or_null(accuracy.has_value(), accuracy.value_or(0))},
                 {"interrupted", Interrupted()},
                 {"checkpoint", or_null(!settings_.checkpoint.empty(), settings_.checkpoint)},
                 {"exported", or_null(exported, export_)}}};
    if (run.first_step() > 0)
      absl::StrAppend(&report.text, "resumed after step ", run.first_step(), "\n");
    if (run.step() == run.first_step() && !Interrupted())
      absl::StrAppend(&report.text, "nothing was left to do; raise --epochs to go on\n");
    absl::StrAppendFormat(&report.text, "%s after %d steps, %.2f epochs\n",
                          Interrupted() ? "interrupted" : "done", run.step(), run.epochs_done());
    if (run.loss()) absl::StrAppendFormat(&report.text, "loss: %.4f\n", run.loss().value());
    if (accuracy) absl::StrAppendFormat(&report.text, "test accuracy: %.2f%%\n", 100 * *accuracy);
    if (!settings_.checkpoint.empty())
      absl::StrAppend(&report.text, "checkpoint: ", settings_.checkpoint,
                      Interrupted() ? "; the same command goes on from it\n" : "\n");
    if (exported) absl::StrAppend(&report.text, "model: ", export_, "\n");
    return report;
  }

  std::string model_;
  std::string export_;
  std::string optimizer_ = "adam";
  int64_t seed_ = 0;
  RunSettings settings_;
  DataFlags data_;
  RuntimeFlags runtime_;
};

}  // namespace

std::unique_ptr<Command> MakeTrainCommand() { return std::make_unique<TrainCommand>(); }

}  // namespace temper
