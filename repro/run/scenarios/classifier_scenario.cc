// Takes a ClassifierScenarioStep. However its runs are interrupted, they must take the same
// training steps as one Trainer that is fed from one DataQueue, which other scenarios check.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "repro/oracles/data_files.h"
#include "repro/oracles/training_check.h"
#include "repro/run/scenarios/scenario.h"
#include "repro/run/steps/scenarios.h"
#include "runtime/graph/builder.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/classifier_data.h"
#include "runtime/train/training_run.h"

namespace temper {
namespace {

class ClassifierScenario : Scenario {
 public:
  ClassifierScenario(const StepContext& context, const ClassifierScenarioStep& step)
      : Scenario(context), step_(step) {}

  HandleOr Run() {
    using Self = ClassifierScenario;
    constexpr std::array kTake = {&Self::Interrupt, &Self::Finish, &Self::OtherData};
    static_assert(kTake.size() == ClassifierScenarioStep::kActions.size());
    if (!Succeeded(UseRealFiles(), "runtime")) return nullptr;
    options_ = {.trainer = {.optimizer = step_.optimizer,
                            .seed = static_cast<uint64_t>(step_.seed),
                            .kernels = KernelTier::kReference},
                .checkpoint = folder_->path() / "run.safetensors",
                .epochs = step_.epochs,
                .batch_size = step_.batch};
    if (random_.OneIn(3)) options_.frozen_prefixes = {"bias"};
    ABSL_RETURN_IF_ERROR(MakeData());
    if (!Succeeded(TrainUnbroken(), "train")) return nullptr;
    HandleOr result = Play(step_.actions, ClassifierScenarioStep::kActions,
                           [&](size_t action) { (this->*kTake[action])(); });
    ExpectTidyFolder();
    return result;
  }

 private:
  static constexpr int64_t kClasses = 3;
  static constexpr int64_t kPixels = 4;

  // A training step of the unbroken run.
  struct Taken {
    BatchSpan span;
    double loss;
    Checkpoint state;
  };

  absl::Status MakeData() {
    model_ = GraphBuilder(18)
                 .AddInput("x", {DType::kFloat32, {{{.symbol = "N"}, {.size = kPixels}}}})
                 .AddConstant("w", DrawTensor(DType::kFloat32, {kPixels, kClasses}))
                 .AddConstant("bias", DrawTensor(DType::kFloat32, {kClasses}))
                 .AddNode("Gemm", {"x", "w", "bias"}, {"y"})
                 .AddOutput("y")
                 .Build();
    for (const std::string set : {"train", "t10k"}) {
      const int64_t count = set == "train" ? step_.examples : random_.Between(1, 7);
      const Fill fill = {FillRule::kWide, random_.Between(0, 999)};
      const Tensor images = MakeFilled(SmallType(DType::kUint8, {count, 2, 2}), fill).value();
      Dims labels(count);
      for (int64_t& label : labels) label = random_.Index(kClasses);
      ABSL_RETURN_IF_ERROR(
          WriteZipped(folder_->path() / (set + "-images"), IdxContents(images), random_.Index(2)));
      ABSL_RETURN_IF_ERROR(WriteZipped(folder_->path() / (set + "-labels.npy"),
                                       NpyContents(IndexTensor(labels, DType::kInt32), {}), 0));
      (set == "train" ? expected_.training : expected_.test) = {
          {"x", {images.View({count, kPixels}).value(), DType::kFloat32, 1.0 / 255}},
          {kLabelsInput, {IndexTensor(labels)}}};
    }
    return absl::OkStatus();
  }

  // If an epoch's last batch would hold a single example, it is left out.
  absl::Status TrainUnbroken() {
    TrainerOptions options = options_.trainer;
    if (!options_.frozen_prefixes.empty()) options.parameters = {"w"};
    ABSL_ASSIGN_OR_RETURN(Graph with_loss, WithCrossEntropy(model_, kLabelsInput));
    ABSL_ASSIGN_OR_RETURN(const auto trainer,
                          Trainer::Create(runtime_, std::move(with_loss), options));
    const bool leaves_one = step_.examples > step_.batch && step_.examples % step_.batch == 1;
    ABSL_ASSIGN_OR_RETURN(
        const auto queue,
        DataQueue::Create(*runtime_, expected_.training,
                          {{step_.batch, step_.epochs, true, options.seed, leaves_one}}));
    return trainer->Train(*queue, [&](const StepResult& result, const Batch& batch) {
      taken_.push_back({*batch.span(), result.loss, trainer->State().value()});
      return true;
    });
  }

  absl::StatusOr<TrainingRun> Open(TrainingRunOptions options, double scale = 0) const {
    TrainingData data;
    for (const auto& [set, examples, labels] :
         {std::tuple(&data.training, DataPart::kExamples, DataPart::kLabels),
          std::tuple(&data.test, DataPart::kTestExamples, DataPart::kTestLabels)}) {
      ABSL_ASSIGN_OR_RETURN(const std::string first, FindDataFile(folder_->path(), examples));
      ABSL_ASSIGN_OR_RETURN(const std::string second, FindDataFile(folder_->path(), labels));
      ABSL_ASSIGN_OR_RETURN(*set, ReadLabeledExamples(model_.inputs[0], first, second, scale));
    }
    ABSL_ASSIGN_OR_RETURN(TrainingRun run,
                          TrainingRun::Prepare(runtime_, model_, data, std::move(options)));
    ABSL_RETURN_IF_ERROR(run.OpenCheckpoint());
    return run;
  }

  // `first` is the number of training steps that the run began with.
  void CheckReport(const RunProgress& seen, int64_t first) {
    ++done_;
    if (!Expect(seen.step == done_ && done_ <= std::ssize(taken_), "classifier: wrong step",
                absl::StrCat("it reports step ", seen.step, " of ", taken_.size())))
      return;
    const auto epoch_of = [&](int64_t index) { return taken_[index].span.begin / step_.examples; };
    const int64_t epoch = epoch_of(done_ - 1);
    double sum = 0, examples = 0;
    for (int64_t index = first; index < done_; ++index) {
      const auto size = static_cast<double>(taken_[index].span.end - taken_[index].span.begin);
      sum += epoch_of(index) == epoch ? size * taken_[index].loss : 0;
      examples += epoch_of(index) == epoch ? size : 0;
    }
    Expect(
        seen.epoch == epoch + 1 &&
            seen.ends_epoch == (done_ == std::ssize(taken_) || epoch_of(done_) > epoch) &&
            std::abs(seen.loss - sum / examples) <= 1e-9 * (1 + sum),
        "classifier: wrong step",
        absl::StrCat("step ", done_, " reports epoch ", seen.epoch, " and the loss ", seen.loss));
  }

  void CheckExportAndAccuracy(const TrainingRun& run) {
    const absl::StatusOr<Graph> exported = run.Export();
    const auto accuracy = run.Evaluate([] { return false; });
    if (!Succeeded(exported.status(), "export") || !Succeeded(accuracy.status(), "run")) return;
    const TensorMap& weights = taken_[done_ - 1].state.tensors;
    for (const Value& value : exported->values)
      Expect(!weights.contains(value.name) || value.constant == weights.at(value.name),
             "trainer: wrong export", "an initializer is not the trainer's weight");
    const auto elements = [&](std::string_view name) {
      return ToDoubles(std::ranges::find(exported->values, name, &Value::name)->constant);
    };
    const std::vector<double> w = elements("w"), x = ToDoubles(expected_.test.at("x").rows);
    const std::vector<int64_t> labels = ToInt64s(expected_.test.at(kLabelsInput).rows);
    int surely_right = 0, perhaps_right = 0;
    for (int64_t row = 0; row < std::ssize(labels); ++row) {
      std::vector<double> scores = elements("bias");
      for (int64_t i = 0; i < kPixels * kClasses; ++i)
        scores[i % kClasses] += x[row * kPixels + i / kClasses] / 255 * w[i];
      const double own = std::exchange(scores[labels[row]], -INFINITY);
      surely_right += own > std::ranges::max(scores) + 1e-3 ? 1 : 0;
      perhaps_right += own > std::ranges::max(scores) - 1e-3 ? 1 : 0;
    }
    const int64_t right = std::llround(accuracy->value_or(-1) * static_cast<double>(labels.size()));
    Expect(surely_right <= right && right <= perhaps_right, "classifier: wrong accuracy",
           absl::StrCat(right, " examples count as right; expected ", surely_right));
  }

  // A resumed run has another seed, which the checkpoint overrides.
  void TrainFor(int64_t steps) {
    TrainingRunOptions options = options_;
    options.readers = random_.Between(1, 2);
    if (done_ > 0) options.trainer.seed = random_.Bits();
    if (random_.OneIn(4)) options.save_interval = absl::ZeroDuration();
    absl::StatusOr<TrainingRun> run = Open(std::move(options));
    if (!Succeeded(run.status(), "classifier")) return;
    const int64_t first = done_, last = std::min(first + steps, std::ssize(taken_));
    const absl::Status status =
        run->Train([&](const RunProgress& seen) { CheckReport(seen, first); },
                   [&] { return stopped() || done_ == first + steps; });
    if (!Succeeded(status, "train")) return Stop();
    if (!Expect(done_ == last && run->step() == last && run->IsSaved(), "classifier: wrong step",
                absl::StrCat("it ended after step ", done_, "; expected ", last)))
      return;
    absl::StatusOr<Checkpoint> saved = ReadCheckpoint(*SystemFiles(), options_.checkpoint);
    if (!Succeeded(saved.status(), "load")) return;
    saved->origin = taken_[last - 1].state.origin;
    ExpectNone(FindStateDifference(taken_[last - 1].state, *saved), "checkpoint: wrong state");
    CheckExportAndAccuracy(*run);
  }

  void Interrupt() { TrainFor(random_.Between(1, 3)); }
  void Finish() { TrainFor(std::ssize(taken_) + 1); }

  void OtherData() {
    if (done_ > 0)
      ExpectRefusal(Open(options_, /*scale=*/0.004).status(), "a checkpoint of other data",
                    absl::StatusCode::kInvalidArgument, reasons::kCheckpointMismatch);
  }

  const ClassifierScenarioStep& step_;
  Graph model_;
  TrainingRunOptions options_;
  struct {
    Dataset training, test;
  } expected_;  // What the files must give.
  std::vector<Taken> taken_;
  int64_t done_ = 0;  // The training steps of the runs so far.
};

}  // namespace

HandleOr Take(const StepContext& context, const ClassifierScenarioStep& step) {
  return ClassifierScenario(context, step).Run();
}

}  // namespace temper
