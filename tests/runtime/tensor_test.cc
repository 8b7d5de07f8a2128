#include <cmath>
#include <limits>

#include "kernels/testing/node_draft.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/layout.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(TensorType, ScalarsAndEmptyTensorsAreOrdinary) {
  EXPECT_EQ(SmallType(DType::kFloat64, {}).bytes(), 8);
  EXPECT_EQ(SmallType(DType::kFloat64, {3, 0}).bytes(), 0);
  EXPECT_TRUE(Tensor::Allocate(SmallType(DType::kBool, {0})).value().present());
}

TEST(TensorType, RefusesShapesPastTheLimits) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_THAT(TensorType::Make(DType::kFloat32, {kHuge, kHuge}), IsInvalid("too large"));
  EXPECT_THAT(TensorType::Make(DType::kFloat32, {kHuge << 30}), IsInvalid("too large"));
  EXPECT_THAT(TensorType::Make(DType::kFloat32, {0, kHuge, kHuge}), IsInvalid("too large"));
  EXPECT_THAT(TensorType::Make(DType::kFloat32, {2, -1}), IsInvalid("negative"));
  EXPECT_THAT(TensorType::Make(DType::kFloat32, Dims(kMaxRank + 1, 1)), IsInvalid("rank 13"));
}

TEST(Tensor, AViewSharesElementsAndMustFitItsStorage) {
  Tensor whole = Floats({2, 3}, {0, 1, 2, 3, 4, 5});
  const Tensor tail = whole.View({2}, 4).value();
  whole.mutable_data<float>()[5] = 9;
  EXPECT_THAT(tail.data<float>(), ElementsAre(4, 9));
  EXPECT_THAT(whole.View({2}, 5), IsInvalid("does not fit in 24 bytes"));
  EXPECT_THAT(whole.View({2}, -1), IsInvalid("does not fit"));
}

TEST(Tensor, NeedsExactlyItsElements) {
  EXPECT_THAT(Tensor::From<int32_t>({3}, {1, 2}),
              IsInvalid("int32[3] needs 12 bytes of data, got 8"));
}

TEST(Convert, FloatsBecomeIntegersByTruncationAndSaturation) {
  EXPECT_THAT(ToInt64s(SmallTensor(DType::kInt8, {5}, {-1.9, 1.9, 300, -1e30, std::nan("")})),
              ElementsAre(-1, 1, 127, -128, 0));
}

TEST(Convert, HalvesRoundToNearestEven) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_THAT(ToDoubles(SmallTensor(DType::kFloat16, {4}, {2049, 2051, 65520, 0x1p-24})),
              ElementsAre(2048, 2052, kInfinity, 0x1p-24));
  EXPECT_THAT(ToDoubles(SmallTensor(DType::kBFloat16, {3}, {257, 259, 0x1p-133})),
              ElementsAre(256, 260, 0x1p-133));
}

TEST(Layout, ChannelsLastPutsAxisOneInnermost) {
  const Tensor plain = Floats({1, 2, 3}, {0, 1, 2, 10, 11, 12});
  Tensor last = plain.Clone().value();
  SwitchLayout(plain.type(), Layout::kPlain, plain.bytes().data(), last.mutable_bytes().data());
  EXPECT_THAT(last.data<float>(), ElementsAre(0, 10, 1, 11, 2, 12));
}

}  // namespace
}  // namespace temper
