#include "kernels/ops/conv/winograd.h"

#include <algorithm>

#include "absl/strings/str_format.h"

#include "kernels/builtin.h"
#include "repro/oracles/test_data.h"
#include "repro/run/case_runner.h"
#include "tests/support/helpers.h"

// Tests the Winograd kernel on shapes that are too large for the generators to draw often.
namespace temper {
namespace {

struct Layer {
  int batch, inputs, height, width, outputs;
  std::string_view fill = "uniform";
};

void ExpectWinogradToPassEveryOracle(const Layer& layer) {
  const std::string graph = absl::StrFormat(
      "g (float[%1$d,%2$d,%3$d,%4$d] x, float[%5$d,%2$d,3,3] w, float[%5$d] b, "
      "float[%1$d,%5$d,%3$d,%4$d] r) => (y) {"
      " c = Conv <pads = [1, 1, 1, 1]> (x, w, b) s = Add (c, r) y = Relu (s) }",
      layer.batch, layer.inputs, layer.height, layer.width, layer.outputs);
  Case c = ParseCase(absl::StrCat("format = 1\ngraphs.g = '''", ModelSource(graph),
                                  "'''\ndata.g.w = { fill = 'uniform', constant = true }\n"
                                  "data.g.x.fill = '",
                                  layer.fill, "'"))
               .value();
  CaseRunner runner(BuiltinRegistry());
  for (const int threads : {1, 3}) {
    c.runtime.threads = threads;
    ExpectSilence(runner, c);
  }
  EXPECT_EQ((runner.statistics().launches.at({"Conv", winograd::kKernelName, DType::kFloat32})), 2);
}

TEST(Winograd, DividesManyTilesAmongThreads) {
  ExpectWinogradToPassEveryOracle({2, 17, 21, 18, 9});
}

TEST(Winograd, SharesBlocksWhenTheFiltersAreLarge) {
  ExpectWinogradToPassEveryOracle({1, 65, 9, 10, 67});
}

TEST(Winograd, KeepsWhatIsNotFiniteToTheOutputsThatReadIt) {
  ExpectWinogradToPassEveryOracle({1, 8, 10, 13, 5, "special"});
  ExpectWinogradToPassEveryOracle({1, 8, 10, 13, 5, "vast"});
}

TEST(Winograd, KeepsAHugeInputToTheOutputsThatReadIt) {
  Graph graph = ParseGraph(
      "g (float[1,8,12,12] x) => (y) <float w = {0}> { y = Conv <pads = [1, 1, 1, 1]> (x, w) }");
  Value& weights = *std::ranges::find(graph.values, "w", &Value::name);
  weights.type = SmallType(DType::kFloat32, {8, 8, 3, 3});
  weights.constant = MakeFilled(*weights.type, {}).value();
  const auto log = std::make_shared<KernelLog>();
  const auto runtime = MakeRuntime({.threads = 1, .observer = log});
  for (const float huge : {-9999.0F, 1e9F, 1e30F}) {
    Tensor x = MakeFilled(SmallType(DType::kFloat32, {1, 8, 12, 12}), {}).value();
    x.mutable_data<float>()[4 * 12 + 4] = huge;
    const auto run = [&](KernelTier kernels) {
      return Session::Compile(runtime, graph, {.kernels = kernels})
          .value()
          ->Run({{"x", x}})
          .value()[0];
    };
    EXPECT_EQ(FindDifference(run(KernelTier::kReference), run(KernelTier::kTuned), {1e-4, 1e-4}),
              std::nullopt)
        << huge;
  }
  EXPECT_THAT(log->launches, ::testing::Contains("Conv winograd"));
}

}  // namespace
}  // namespace temper
