#include "fuzz/generator/history/history_mutator.h"

#include "fuzz/generator/graph/transformer_chains.h"
#include "fuzz/generator/history/coincidences.h"
#include "fuzz/generator/history/series.h"
#include "fuzz/generator/history/twins.h"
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

TEST(Histories, NearMissesChangeTheNodesThatComputeADivisor) {
  const CaseMutator graphs(BuiltinRegistry());
  int changed = 0;
  for (int seed = 0; seed < 200; ++seed) {
    Random random(seed);
    GraphEditor editor({{.name = "g", .opset = 13}}, graphs.catalog(), random);
    ASSERT_TRUE(AddRowBlock(editor, editor.AddInput(SmallType(DType::kFloat32, {4, 4}), false),
                            /*is_exact=*/true));
    ChangeIntoTwin(editor, *BuiltinRegistry(), TwinRespect::kAttributes);
    const std::vector<Node>& nodes = editor.graph.nodes;
    const auto variance = std::ranges::find(nodes.rbegin(), nodes.rend(), "ReduceMean", &Node::op);
    changed += variance != nodes.rend() && !NodeContext{*variance}.Flag("keepdims", true) ? 1 : 0;
  }
  EXPECT_GT(changed, 0);
}

TEST(Histories, MergedExtentsKeepAProductValid) {
  const CaseMutator graphs(BuiltinRegistry());
  int square = 0;
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    GraphEditor editor({{.name = "g", .opset = 13}}, graphs.catalog(), random);
    const ValueId x = editor.AddInput(SmallType(DType::kFloat32, {5, 6}), false);
    const ValueId w = editor.AddInput(SmallType(DType::kFloat32, {6, 7}), true);
    editor.Append({.op = "MatMul", .inputs = {x, w}});
    ASSERT_TRUE(MergeExtents(editor));
    EXPECT_EQ(editor.TypeOf(x).dim(1), editor.TypeOf(w).dim(0));
    square += editor.TypeOf(w).dim(0) == editor.TypeOf(w).dim(1) ? 1 : 0;
  }
  EXPECT_GT(square, 0);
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
