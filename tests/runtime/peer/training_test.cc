#include "kernels/builtin.h"
#include "runtime/autodiff/training_form.h"
#include "runtime/train/trainer.h"
#include "tests/support/helpers.h"
#include "tests/support/peer/cnns.h"

namespace temper {
namespace {

// The trainer that saved is dropped while its save may still be under way.
void ExpectToResume(const Graph& classifier, int64_t examples) {
  const ScratchFolder folder;
  const Graph model = WithCrossEntropy(classifier, "labels").value();
  const TrainerOptions options = {{.learning_rate = 1e-4, .momentum = 0.9}};
  TensorMap inputs = RandomInputs(classifier);
  inputs["labels"] =
      MakeFilled(SmallType(DType::kInt64, {examples}), {FillRule::kPositive}).value();
  const Batch batch(std::move(inputs));
  auto trainer = Trainer::Create(MakeRuntime({.threads = 2}), model, options).value();
  const double first = trainer->Step(batch).value().loss;
  const Completion save = trainer->Save(folder / "run.safetensors");
  const std::array unbroken = {trainer->Step(batch).value().loss,
                               trainer->Step(batch).value().loss};
  EXPECT_LT(unbroken[0], first);
  trainer.reset();
  ASSERT_THAT(save.Wait(), IsOk());
  trainer = Trainer::Create(MakeRuntime({.threads = 2}), model, options).value();
  ASSERT_THAT(trainer->Load(folder / "run.safetensors"), IsOk());
  for (const double loss : unbroken) EXPECT_EQ(trainer->Step(batch).value().loss, loss);
}

TEST(Training, ResNetGoesOnWithTheSameLossInANewRuntime) {
  ExpectToResume(LoadLightCnn("resnet50"), 1);
}

TEST(Training, MobileNetAtBatchFortyGoesOnWithTheSameLossInANewRuntime) {
  ExpectToResume(MobileNet(40), 40);
}

}  // namespace

}  // namespace temper
