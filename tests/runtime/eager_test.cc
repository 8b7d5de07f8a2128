#include "runtime/session/eager.h"

#include "kernels/testing/node_draft.h"
#include "sanitizers/gtest/under_schedules.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(Eager, AnUpdateInPlaceComesAfterEarlierReadersAndBeforeLaterOnes) {
  UnderSchedules(20, [](const std::shared_ptr<Threading>& threading) {
    const auto eager = Eager::Create(MakeRuntime({.threads = 2, .threading = threading})).value();
    const EagerTensor x = eager->Upload(Floats({2}, {1, 3})).value();
    const EagerTensor before = eager->Apply("Mul", {x, x}).value();
    ASSERT_THAT(eager->Issue({.op = "Add", .inputs = {x, x}, .outputs = {x}}), IsOk());
    const EagerTensor after = eager->Apply("Mul", {x, x}).value();
    EXPECT_THAT(after.Read(), IsOkAndHolds(Floats({2}, {4, 36})));
    EXPECT_THAT(before.Read(), IsOkAndHolds(Floats({2}, {1, 9})));
  });
}

TEST(Eager, WaitsForAnInputThatDecidesAShape) {
  const auto eager = Eager::Create(MakeRuntime()).value();
  const EagerTensor half = eager->Upload(IndexTensor({1, 1})).value();
  const EagerTensor x = eager->Upload(Floats({4}, {1, 2, 3, 4})).value();
  const EagerTensor y =
      eager->Apply("Reshape", {x, eager->Apply("Add", {half, half}).value()}).value();
  EXPECT_EQ(y.type().ToString(), "float[2,2]");
  const Issued parts =
      eager->Issue({"Split", {y}, {{"num_outputs", int64_t{2}}}, {{}, {}}}).value();
  EXPECT_THAT(parts.outputs[1].Read(), IsOkAndHolds(Floats({1, 2}, {3, 4})));
}

TEST(Eager, WaitsForAnInputThatDecidesTheShapeOfAFunction) {
  const auto eager = Eager::Create(MakeRuntime()).value();
  const EagerTensor x = eager->Upload(Floats({4}, {1, 2, 3, 4})).value();
  const auto resize = [&](int64_t length) {
    const EagerTensor shape = eager->Upload(IndexTensor({length})).value();
    return eager->Apply("CenterCropPad", {x, shape}).value().Read();
  };
  EXPECT_THAT(resize(2), IsOkAndHolds(Floats({2}, {2, 3})));
  EXPECT_THAT(resize(6), IsOkAndHolds(Floats({6}, {0, 1, 2, 3, 4, 0})));
}

TEST(Eager, AnErrorInComputingShowsOnEveryReadOfADependent) {
  const auto eager = Eager::Create(MakeRuntime()).value();
  const EagerTensor zero = eager->Upload(IndexTensor({0})).value();
  const EagerTensor bad =
      eager->Apply("Add", {zero, eager->Apply("Div", {zero, zero}).value()}).value();
  EXPECT_THAT(bad.Read(), IsInvalid("division by zero"));
  EXPECT_THAT(bad.Read(), IsInvalid("division by zero"));
  EXPECT_THAT(eager->Apply("Add", {zero, zero}).value().Read(), IsOk());
}

TEST(Eager, RefusesAMistakeAtOnce) {
  const auto eager = Eager::Create(MakeRuntime()).value();
  const EagerTensor x = eager->Upload(Floats({2}, {1, 3})).value();
  EXPECT_THAT(eager->Apply("Frobnicate", {x}), IsUnsupported("Frobnicate"));
  EXPECT_THAT(eager->Apply("Add", {x, {}}), IsInvalid("input 1 (B) is missing"));
  EXPECT_THAT(eager->Issue({.op = "Shape", .inputs = {x}, .outputs = {x}}),
              IsInvalid("cannot update float[2]"));
  EXPECT_THAT(eager->Issue({.op = "Relu", .inputs = {x}, .outputs = {}}), IsInvalid("output"));
  EXPECT_THAT(Eager::Create(MakeRuntime()).value()->Apply("Relu", {x}),
              IsInvalid("another runtime"));
}

}  // namespace
}  // namespace temper
