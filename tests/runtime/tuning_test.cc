#include "runtime/base/tuning.h"

#include "kernels/builtin.h"
#include "runtime/base/tuning_fields.h"
#include "runtime/graph/builder.h"
#include "runtime/onnx/model.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(Tuning, AValueOutOfRangeIsRefusedByName) {
  for (const TuningField& field : kTuningFields) {
    for (const int64_t value : {field.min - 1, field.max + 1}) {
      Tuning tuning;
      tuning.*field.member = value;
      const auto refused = IsInvalid(absl::StrCat("tuning.", field.name, " is ", value));
      EXPECT_THAT(Runtime::Create(BuiltinRegistry(), {.threads = 1, .tuning = tuning}), refused);
      EXPECT_THAT(Allocator::Create(nullptr, nullptr, {}, tuning), refused);
    }
  }
}

TEST(Tuning, BothEndsOfEveryRangeGiveTheRightResult) {
  const Graph graph = ParseGraph(
      "g (float[2,3] x) => (y) <float[3,1] w = {1, 2, 3}> { a = Relu (x)\n b = MatMul (a, w)\n "
      "c = Neg (b)\n y = Add (c, c) }");
  for (const auto end : {&TuningField::min, &TuningField::max}) {
    Tuning tuning;
    for (const TuningField& field : kTuningFields) tuning.*field.member = field.*end;
    // The budget bounds the chunks, which would otherwise be vast.
    const auto runtime = MakeRuntime({.threads = 2, .memory_limit = 1 << 24, .tuning = tuning});
    const auto session = Session::Compile(runtime, graph).value();
    EXPECT_THAT(session->Run({{"x", Floats({2, 3}, {1, -2, 3, 4, 5, -6})}}),
                IsOkAndHolds(std::vector{Floats({2, 1}, {-20, -28})}));
  }
}

TEST(Tuning, ReachesTheKernels) {
  for (const auto& [elements, kernel] : {std::pair(3, "Relu tiny"), std::pair(2, "Relu highway")}) {
    const auto log = std::make_shared<KernelLog>();
    const auto runtime =
        MakeRuntime({.threads = 1, .observer = log, .tuning = {.tiny_elements = elements}});
    const auto session =
        Session::Compile(runtime, ParseGraph("g (float[3] x) => (y) { y = Relu (x) }")).value();
    ASSERT_THAT(session->Run({{"x", Floats({3}, {1, -2, 3})}}), IsOk());
    EXPECT_THAT(log->launches, ElementsAre(kernel));
  }
}

TEST(Tuning, ReachesThePool) {
  const auto runtime = MakeRuntime({.threads = 1, .tuning = {.min_chunk_bytes = 1024}});
  const Buffer buffer = runtime->allocator()->Allocate(8, 8).value();
  EXPECT_EQ(runtime->memory_stats().reserved_bytes, 1024);
}

TEST(Tuning, SavingTakesItsThresholdAsAnOption) {
  const Graph graph = GraphBuilder(21).AddConstant("w", Floats({2}, {1, 2})).AddOutput("w").Build();
  for (const auto& [bytes, files] : {std::pair(size_t{8}, 2), std::pair(size_t{9}, 1)}) {
    const ScratchFolder folder;
    const SaveOptions options = {.max_model_bytes = 0, .min_external_bytes = bytes};
    ASSERT_THAT(SaveModel(graph, folder / "out/m.onnx", options), IsOk());
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "out"), {}), files);
  }
}

}  // namespace
}  // namespace temper
