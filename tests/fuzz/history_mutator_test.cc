#include "fuzz/generator/history/history_mutator.h"

#include "fuzz/generator/history/series.h"
#include "kernels/builtin.h"
#include "repro/oracles/onnx_check.h"
#include "repro/run/case_runner.h"
#include "repro/run/fresh_comparison.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(Histories, CasesHaveTheCapacitiesOfProductionUnlessTheySayOtherwise) {
  EXPECT_EQ(SessionOptionsOf({}).max_plans, SessionOptions().max_plans);
  EXPECT_EQ(EagerOptionsOf({}, kMaxOpset).max_operators, EagerOptions().max_operators);
}

TEST(Histories, SeriesChangeShapesFeedResultsBackAndPassEveryOracle) {
  const CaseMutator graphs(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  int reshaped = 0, fed_back = 0, weights = 0;
  for (int seed = 0; seed < 40; ++seed) {
    Case drawn = graphs.Generate(seed);
    Random random(seed);
    if (!drawn.is_valid() || !AddSeries(drawn, graphs.catalog(), random)) continue;
    const Case c = ParseCase(WriteCase(drawn)).value();
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
    for (const Step& step : c.threads[0]) {
      for (const auto& [name, tensor] : step.inputs()) {
        const CaseTensor& usual = c.graphs.at("main").data.at(name);
        fed_back += tensor.from.empty() ? 0 : 1;
        reshaped += tensor.from.empty() && tensor.type != usual.type ? 1 : 0;
        weights += usual.constant ? 1 : 0;
      }
    }
  }
  EXPECT_GT(reshaped, 30);
  EXPECT_GT(fed_back, 0);
  EXPECT_GT(weights, 5);
}

TEST(Histories, SymbolicGraphsAreValidForOnnxAndMostOfTheirRunsSucceed) {
  const HistoryMutator histories(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  const ByName<TensorMap> no_results;
  int runs = 0;
  for (int seed = 0; seed < 30; ++seed) {
    const Case c = ParseCase(WriteCase(histories.GenerateSymbolic(seed))).value();
    const CaseData data(c, no_results);
    const CaseGraph& source = c.graphs.at("main");
    ASSERT_THAT(AskOnnx(data.WithWeights(source).value(), data.Inputs({}, source).value()), IsOk())
        << WriteCase(c);
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
    c.ForEachStep([&](const Step& step) { runs += step.is_run() ? 1 : 0; });
  }
  EXPECT_GT(runner.statistics().clean_errors, 0);
  EXPECT_LT(runner.statistics().clean_errors, runs / 3);
}

TEST(Histories, TwinsStandInOneGraphOrInTwoAndPassEveryOracle) {
  const HistoryMutator histories(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  constexpr int kCases = 60;
  int pairs = 0;
  for (int seed = 0; seed < kCases; ++seed) {
    const Case c = ParseCase(WriteCase(histories.GenerateTwins(seed))).value();
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
    pairs += c.graphs.size() == 2 ? 1 : 0;
  }
  EXPECT_GT(pairs, 3);
  EXPECT_GT(runner.statistics().graphs_compared, kCases * 9 / 10);
}

TEST(Histories, MemoryLevelsOff) {
  const HistoryMutator histories(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  for (int seed = 0; seed < 8; ++seed) {
    const Case c = ParseCase(WriteCase(histories.GenerateMemoryCheck(seed))).value();
    ASSERT_TRUE(c.check_memory);
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
  }
}

}  // namespace
}  // namespace temper
