// The tuned kernels that rest on the general loops, on operands that the generators seldom draw.
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>

#include "kernels/builtin.h"
#include "kernels/common/offset_walk.h"
#include "kernels/ops/elementwise/unary.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/strided.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::EndsWith;
using ::testing::Not;

TEST(OffsetWalk, CopiesAndListsEveryRangeAsACursorDoes) {
  const std::vector<std::pair<Dims, Dims>> walks = {
      {{}, {}},          {{2, 3, 4}, {0, 4, 1}},    {{3, 1, 5}, {1, 9, 3}}, {{18, 2}, {1, 18}},
      {{2, 17}, {1, 2}}, {{2, 2, 3}, {20, -3, -1}}, {{2, 20}, {1, 0}}};
  std::vector<int64_t> elements(100);
  std::iota(elements.begin(), elements.end(), -50);
  for (const auto& [dims, strides] : walks) {
    const OffsetWalk walk(dims, strides);
    Dims expected;
    for (StridedCursor cursor(dims, strides); std::ssize(expected) < walk.positions();
         cursor.Next())
      expected.push_back(cursor.offset());
    for (int64_t first = 0; first < walk.positions(); ++first) {
      for (int64_t end = first + 1; end <= walk.positions(); ++end) {
        Dims listed(end - first), copied(end - first);
        walk.ListOffsets(first, listed);
        walk.Copy(sizeof(int64_t), reinterpret_cast<const std::byte*>(&elements[50]), first,
                  end - first, reinterpret_cast<std::byte*>(copied.data()));
        ASSERT_EQ(listed, Dims(expected.begin() + first, expected.begin() + end)) << ToString(dims);
        ASSERT_EQ(copied, listed) << ToString(dims);
      }
    }
  }
}

// Runs a graph through every oracle, on each kind of values that a list gives.
void ExpectToMatchReference(const std::string& text, std::initializer_list<FillRule> rules,
                            const Tuning& tuning = {}) {
  CaseRunner runner(BuiltinRegistry());
  for (const FillRule rule : rules) {
    CaseGraph drawn = {ParseGraph(text)};
    for (const Port& port : drawn.graph.inputs) {
      drawn.data[port.name] = {.type = port.declared->Bind(1, 1).value(),
                               .fill = {rule, port.value},
                               .constant = port.name.starts_with('w')};
    }
    Case c{.runtime = {.threads = 2},
           .graphs = {{"g", drawn}},
           .threads = {{RunGraphStep{.graph = "g"}}}};
    c.runtime.tuning = tuning;
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
  }
}

std::vector<std::string> LaunchesOf(const std::string& text) {
  const Graph graph = ParseGraph(text);
  TensorMap inputs;
  for (const Port& port : graph.inputs)
    inputs[port.name] = MakeFilled(port.declared->Bind(1, 1).value(), {}).value();
  const auto log = std::make_shared<KernelLog>();
  const auto session =
      Session::Compile(MakeRuntime({.threads = 1, .observer = log}), graph).value();
  log->launches.clear();
  EXPECT_THAT(session->Run(inputs), IsOk());
  return log->launches;
}

TEST(GeneralLoops, KeepTheChannelsLastLayoutBetweenConvolutions) {
  for (const char* const nodes : {
           "u = Resize (t, , scales)",
           "u = Resize <mode = \"linear\"> (t, , scales)",
           "u = Resize <mode = \"cubic\"> (t, , scales)",
           "u = Pad (t, pads)",
           "u = Pad <mode = \"reflect\"> (t, pads)",
           "m = ReduceMax (t, plane) u = Sub (t, m)",
           "m = ReduceL2 (t, channel) u = Pow (m, t)",
           "a, b = Split <axis = 1, num_outputs = 2> (t) u = Concat <axis = 1> (b, a)",
           "c = Less (t, bias) u = Where (c, bias, t)",
           "h = Cast <to = 10> (t) s = Sin (h) u = Cast <to = 1> (s)",
       }) {
    const std::string text = absl::StrCat(
        "g (float[2,3,5,6] x, float[18,3,1,1] w, float[18,1,1] bias, float[2,18,1,1] w2) => (y) "
        "<float[4] scales = {1, 1, 2, 1.5}, int64[8] pads = {0, 0, 1, 2, 0, 0, 3, 0}, "
        "int64[2] plane = {2, 3}, int64[1] channel = {1}> { t = Conv (x, w) ",
        nodes, " y = Conv (u, w2) }");
    const std::vector<std::string> launches = LaunchesOf(text);
    EXPECT_THAT(launches, Each(Not(EndsWith("reference")))) << nodes;
    // Only the graph's input and output change their layout.
    EXPECT_THAT(launches, Contains(HasSubstr("Reorder")).Times(2)) << nodes;
    ExpectToMatchReference(text, {FillRule::kUniform, FillRule::kSpecial}, {.bytes_per_task = 64});
  }
}

TEST(GeneralLoops, MatchTheReferenceAcrossBlocks) {
  for (const char* const graph : {
           "(float[3,2100] x) => (y, i) <int64[1] k = {3}> { y, i = TopK (x, k) }",
           "(float[2,2100] x) => (y, i) <int64[1] k = {40}> { y, i = TopK <largest = 0> (x, k) }",
           "(int64[1100,2] x) => (y, i) <int64[1] k = {20}> { y, i = TopK <axis = 0> (x, k) }",
           "(float[2,2100] x) => (y) { y = ArgMin <axis = 1, select_last_index = 1> (x) }",
           "(float16[3,1100] x) => (y) { y = ArgMax (x) }",
           "(float[3,2,1100] x) => (y) <int64[2] axes = {0, 2}> { y = ReduceMin (x, axes) }",
           "(float[2,3,1100] x) => (y) <int64[1] axes = {1}> { y = ReduceMean (x, axes) }",
           "(float[1100,3] x) => (y) <int64[1] axes = {0}> { y = ReduceLogSumExp (x, axes) }",
           "(float[3,1100] x) => (y) <int64 axis = {0}> { y = CumSum <reverse = 1> (x, axis) }",
           "(int32[700,1] x, int32[3] z) => (y) { y = Max (x, z) }",
           "(float[2,5,40] x, float[2,6,30] z) => (y) { y = Einsum <equation = \"bik,bjl->bij\"> "
           "(x, z) }",
           "(float[2,9,20] x, float[20,3,24] z) => (y) { y = Einsum <equation = \"btc,chd->bhtd\"> "
           "(x, z) }",
           "(float[3,20,7] x, float[3,70,7] z) => (y) { y = Einsum <equation = \"bqd,bkd->kbq\"> "
           "(x, z) }",
           "(float[17,9] a, float[9,18] b, float[18,16] c) => (y) { y = Einsum <equation = "
           "\"ij,jk,kl->il\"> (a, b, c) }",
           "(float[9,7,5] x, float[2,280,5] w, float[2,280,70] wr) => (y, h, c) "
           "{ y, h, c = LSTM <hidden_size = 70, direction = \"bidirectional\"> (x, w, wr) }",
           "(float[3,1,5] x, float[1,140,5] w, float[1,140,140] wr) => (y) "
           "{ y = RNN <hidden_size = 140> (x, w, wr) }",
           "(float[2,4,430] x, float[34,2,5] w, float[34] b) => (y) "
           "{ y = Conv <group = 2, dilations = [9], strides = [2], pads = [40, 3]> (x, w, b) }",
           "(float[1,2,200] x, float[2,17,2] w) => (y) "
           "{ y = ConvTranspose <strides = [3], output_padding = [2], pads = [1, 0]> (x, w) }",
           "(float[2,37,22] x) => (y) { y = Transpose <perm = [0, 2, 1]> (x) }",
           "(uint8[2,9,11,10] x, int8[70,9,3,3] w) => (y) { y = ConvInteger (x, w) }",
           "(int8[3,7,5] x, uint8[3,5,18] z) => (y) { y = MatMulInteger (x, z) }",
           "(float[9,7,5] x, float[1,54,5] w, float[1,54,18] r, float[1,108] b) => (y, h) "
           "{ y, h = GRU <hidden_size = 18, linear_before_reset = 1> (x, w, r, b) }",
       }) {
    const std::string text = absl::StrCat("g ", graph);
    EXPECT_THAT(LaunchesOf(text), Each(Not(EndsWith("reference")))) << graph;
    ExpectToMatchReference(text, {FillRule::kUniform, FillRule::kTies, FillRule::kSpecial});
  }
}

// Returns floats of both signs and all exponents, and then those nearest to multiples of pi / 2.
Tensor SweepOfFloats() {
  std::vector<float> x;
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 200'003)
    x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  for (int quarters = 1; quarters < 2'000'000; quarters += 1 + quarters / 500)
    x.push_back(static_cast<float>(quarters * std::numbers::pi / 2));
  x.insert(x.end(), {-0.0F, 1, -1, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY});
  return Tensor::From<float>({std::ssize(x)}, x).value();
}

void ExpectToMatchOnSweep(const std::string& nodes) {
  const Tensor x = SweepOfFloats();
  CaseRunner runner(BuiltinRegistry());
  CaseGraph drawn = {ParseGraph(absl::StrCat("g (float[N] x) => (y) { ", nodes, " }"), 24)};
  drawn.data["x"] = {.type = x.type(), .literal = x};
  const absl::StatusOr<std::optional<Finding>> verdict =
      runner.Run({.graphs = {{"g", drawn}}, .threads = {{RunGraphStep{.graph = "g"}}}});
  ASSERT_THAT(verdict, IsOk());
  EXPECT_FALSE(verdict->has_value()) << (*verdict)->details;
  EXPECT_EQ(runner.statistics().graphs_compared, 1) << nodes;
}

TEST(GeneralLoops, KeepEachFunctionWithinItsBoundOverAllMagnitudes) {
  for (const std::string_view op : UnaryFunctionOperators())
    ExpectToMatchOnSweep(absl::StrCat("y = ", op, " (x)"));
  for (const char* const exponent : {"2.0", "3.0", "0.5", "-5.0", "1.7", "40.0"}) {
    ExpectToMatchOnSweep(
        absl::StrCat("p = Constant <value_float = ", exponent, "> () y = Pow (x, p)"));
  }
}

TEST(GeneralLoops, CastFloatsOfAllMagnitudesAsTheReferenceDoes) {
  for (const DType dtype : kAllDTypes)
    ExpectToMatchOnSweep(
        absl::StrCat("t = Cast <to = ", static_cast<int>(dtype), "> (x) y = Cast <to = 1> (t)"));
}

TEST(GeneralLoops, NeedNoMemoryBesideTheOutput) {
  for (const char* const nodes :
       {"y = Log (x)", "y = Cast <to = 7> (x)", "y = ReduceL2 (x)", "y = Less (x, x)"}) {
    const auto runtime = MakeRuntime();
    const auto session =
        Session::Compile(runtime,
                         ParseGraph(absl::StrCat("g (float16[50000] x) => (y) { ", nodes, " }")))
            .value();
    const Tensor y =
        session->Run({{"x", MakeFilled(SmallType(DType::kFloat16, {50'000}), {}).value()}})
            .value()[0];
    EXPECT_LT(runtime->memory_stats().peak_bytes, y.bytes().size() + 1000) << nodes;
  }
}

TEST(Einsum, MultipliesThreeMatricesInPairs) {
  const Tensor ones = Floats({300, 300}, std::vector<double>(90'000, 1));
  const auto session =
      Session::Compile(
          MakeRuntime(),
          ParseGraph(
              "g (float[300,300] x) => (y) { y = Einsum <equation = \"ij,kl,jk->il\"> (x, x, x) }"))
          .value();
  EXPECT_EQ(session->Run({{"x", ones}}).value()[0],
            Floats({300, 300}, std::vector<double>(90'000, 90'000)));
}

TEST(Einsum, RecoversFromAnIntermediateOverflow) {
  const auto session =
      Session::Compile(MakeRuntime(), ParseGraph("g (float[2] x, float[2,3] z) => (y) { y = Einsum "
                                                 "<equation = \"i,i,ij->j\"> (x, x, z) }"))
          .value();
  EXPECT_EQ(session
                ->Run({{"x", Floats({2}, {0x1p100, 0x1p100})},
                       {"z", Floats({2, 3}, std::vector(6, 0x1p-100))}})
                .value()[0],
            Floats({3}, std::vector(3, 0x1p101)));
}

TEST(Einsum, TakesHugeNodesThatAreCheapInPairs) {
  // The definitions take 2^48 and 2^42 products.
  for (const auto& [equation, inputs, sum] :
       {std::tuple("ab,cd,bc,de,ef,fg,gh->ah", "x, x, x, x, x, x, x", 0x1p36),
        std::tuple("ab,cd,ef,bg->ag", "x, x, x, x", 0x1p30)}) {
    for (const int type : {1, 7, 11}) {
      const std::string text = absl::StrCat("g (float[64,64] f) => (y) { x = Cast <to = ", type,
                                            "> (f) e = Einsum <equation = \"", equation, "\"> (",
                                            inputs, ") y = Cast <to = 1> (e) }");
      const auto session = Session::Compile(MakeRuntime(), ParseGraph(text)).value();
      EXPECT_EQ(session->Run({{"f", Floats({64, 64}, std::vector<double>(4096, 1))}}).value()[0],
                Floats({64, 64}, std::vector<double>(4096, sum)))
          << text;
    }
  }
}

TEST(Einsum, GivesInPairsWhatTwoProductsGive) {
  const auto session = Session::Compile(MakeRuntime(), ParseGraph(R"(
      g (int64[70,80] a, int64[80,90] b, int64[90,100] c) => (y, z) {
        y = Einsum <equation = "kl,ij,jk->li"> (c, a, b)
        p = MatMul (a, b)  q = MatMul (p, c)  z = Transpose (q) })"))
                           .value();
  const auto filled = [](const Dims& dims) {
    return MakeFilled(SmallType(DType::kInt64, dims), {FillRule::kUniform}).value();
  };
  const auto outputs =
      session->Run({{"a", filled({70, 80})}, {"b", filled({80, 90})}, {"c", filled({90, 100})}})
          .value();
  EXPECT_EQ(outputs[0], outputs[1]);
}

}  // namespace
}  // namespace temper
