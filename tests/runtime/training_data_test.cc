#include <numeric>

#include "kernels/builtin.h"
#include "runtime/op/dispatch.h"
#include "runtime/tensor/convert.h"
#include "runtime/train/batcher.h"
#include "runtime/train/data_queue.h"
#include "runtime/train/differentiate.h"
#include "runtime/train/parameter_store.h"
#include "sanitizers/gtest/under_schedules.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

Dataset Numbers(int64_t count) {
  Dims values(count);
  std::iota(values.begin(), values.end(), 0);
  return {{"x", {IndexTensor(values)}}};
}

TEST(Batcher, ShufflesEachEpochAnewAndLeavesNothingOut) {
  for (const int64_t examples : {1, 2, 3, 16, 17, 1000}) {
    const Batcher batcher =
        Batcher::Create(Numbers(examples), {.shuffle = true, .seed = 5}).value();
    std::array<Dims, 2> epochs;
    for (int64_t position = 0; position < 2 * examples; ++position)
      epochs[position / examples].push_back(batcher.RowAt(position));
    for (const Dims& epoch : epochs)
      EXPECT_THAT(epoch,
                  ::testing::UnorderedElementsAreArray(ToInt64s(Numbers(examples).at("x").rows)));
    if (examples > 3) EXPECT_NE(epochs[0], epochs[1]);
  }
}

TEST(Batcher, ConvertsAndCutsTheLastBatchOrLeavesItOut) {
  Dataset data = Numbers(5);
  data["x"].as = DType::kFloat32;
  data["x"].scale = 0.5;
  const Batcher batcher = Batcher::Create(data, {.batch_size = 3, .epochs = 1}).value();
  EXPECT_EQ(batcher.Gather(batcher.From(3).value()).value().at("x"), Floats({2}, {1.5, 2}));
  EXPECT_EQ(batcher.From(5), std::nullopt);
  EXPECT_EQ(
      Batcher::Create(data, {.batch_size = 3, .whole_batches = true}).value().From(3).value().begin,
      5);
  data["y"] = Numbers(4).at("x");
  EXPECT_THAT(Batcher::Create(data, {}), IsInvalid("'y' has 4 examples"));
}

TEST(DataQueue, KeepsTheOrderWithAnyNumberOfReadersAndEnds) {
  UnderSchedules(30, [](const std::shared_ptr<Threading>& threading) {
    const auto queue = DataQueue::Create(*MakeRuntime({.threads = 1, .threading = threading}),
                                         Numbers(3), {.batches = {.epochs = 1}, .readers = 3})
                           .value();
    for (const int64_t start : {0, 1}) {
      for (int64_t i = start; i < 3; ++i)
        EXPECT_EQ(queue->Pull().value().tensors().at("x"), IndexTensor({i}));
      EXPECT_TRUE(absl::IsOutOfRange(queue->Pull().status()));
      EXPECT_THAT(queue->Reset(1), IsOk());
    }
    queue->Close(absl::AbortedError("first"));
    queue->Close();
    EXPECT_THAT(queue->Pull(), StatusIs(absl::StatusCode::kAborted, "first"));
  });
}

TEST(DataFile, ReadsIdxAndNamesADamagedFile) {
  const ScratchFolder folder;
  const std::string idx("\0\0\x0b\x02\0\0\0\x01\0\0\0\x02\x01\x02\xff\xfe", 16);
  EXPECT_THAT(ReadDataFile(folder.Write("a-idx2", idx)),
              IsOkAndHolds(Tensor::From<int16_t>({1, 2}, {258, -2}).value()));
  EXPECT_THAT(ReadDataFile(folder.Write("cut", idx.substr(0, 15))),
              IsInvalid("cut: int16[1,2] needs 4 bytes"));
  EXPECT_THAT(
      ReadDataFile(folder.Write("cut.gz", std::string("\x1f\x8b\x08\0\0\0\0\0\0\x03\x63", 11))),
      IsInvalid("cut.gz: it is truncated"));
}

TEST(ParameterStore, GivesWorkersTheResultOfOneLargeBatch) {
  UnderSchedules(20, [](const std::shared_ptr<Threading>& threading) {
    const auto runtime = MakeRuntime({.threads = 1, .threading = threading});
    const Graph loss =
        ParseGraph("g (float[1] x, float[1] w) => (y) { d = Sub (w, x)  y = Mul (d, d) }");
    const auto session =
        Session::Compile(
            runtime, Differentiate(loss, {.wrt = {"w"}}, runtime->environment().registry).value())
            .value();
    const auto store =
        ParameterStore::Create(*runtime, {{"w", Floats({1}, {0})}}, {{.learning_rate = 0.25}, 2})
            .value();
    const auto work = [&](int worker) {
      for (int64_t round = 0; round < 3;) {
        TensorMap inputs = store->Pull(round).value().values;
        inputs["x"] = Floats({1}, {worker * 16.0});
        round = store->Push(worker, {{"w", {session->Run(inputs).value()[1]}}}).value();
      }
    };
    const auto other = threading->Spawn("worker", [&] { work(1); }).value();
    work(0);
    EXPECT_EQ(store->Pull(3).value().values.at("w"), Floats({1}, {7}));
  });
}

TEST(ParameterStore, EndsAWaitingPullWhenItIsFinalized) {
  UnderSchedules(30, [](const std::shared_ptr<Threading>& threading) {
    const auto store =
        ParameterStore::Create(*MakeRuntime({.threads = 1, .threading = threading}), {}, {})
            .value();
    const auto closer = threading->Spawn("closer", [&] { store->Finalize(); }).value();
    EXPECT_THAT(store->Pull(1), StatusIs(absl::StatusCode::kFailedPrecondition, "is closed"));
  });
}

}  // namespace

}  // namespace temper
