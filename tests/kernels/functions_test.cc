#include "fuzz/generator/graph/case_mutator.h"
#include "fuzz/generator/graph/mistakes.h"
#include "kernels/builtin.h"
#include "repro/case/onnx/schema.h"
#include "tests/support/helpers.h"
#include "tests/support/single_node.h"

namespace temper {
namespace {

// Returns the operators that have no definition in Temper, and run as ONNX's functions.
std::vector<std::string> ExpandedFunctionNames() {
  const auto registry = BuiltinRegistry();
  const std::vector<std::string_view> registered = registry->OpNames();
  std::vector<std::string> names = OnnxOperatorNames();
  std::erase_if(names, [&](const std::string& name) {
    return registry->FindOp(name) == nullptr || std::ranges::count(registered, name) > 0;
  });
  return names;
}

TEST(Generators, CoverEveryOperatorAndFunction) {
  const Generators generators = BuiltinGenerators();
  ASSERT_THAT(ExpandedFunctionNames(), ::testing::Contains("RotaryEmbedding"));
  for (const std::vector<std::string>& names : {OperatorNames(), ExpandedFunctionNames()}) {
    for (const std::string& name : names) {
      const Generator* const generator = FindGenerator(generators, name);
      EXPECT_TRUE(generator != nullptr && generator->draw != nullptr && generator->frequency > 0)
          << name << " needs a generator";
    }
  }
}

class ExpandedFunction : public ::testing::TestWithParam<std::string> {};

TEST_P(ExpandedFunction, PassesEveryOracleOnGeneratedNodes) {
  const CaseMutator mutator(BuiltinRegistry());
  ASSERT_NE(FindGenerator(mutator.catalog().generators, GetParam()), nullptr);
  CaseRunner runner(BuiltinRegistry());
  Random random(1);
  for (int i = 0; i < 30; ++i) {
    const Case c{.expect = Expectation::kValid,
                 .graphs = {{"g", DrawSingleNode(GetParam(), mutator.catalog(), random)}},
                 .threads = {{RunGraphStep{.graph = "g"}}}};
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
  }
}

TEST_P(ExpandedFunction, RefusesOrComputesAnOperandOfAnotherShape) {
  const CaseMutator mutator(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  Random random(2);
  for (int i = 0; i < 60; ++i) {
    GraphEditor editor(DrawSingleNode(GetParam(), mutator.catalog(), random), mutator.catalog(),
                       random);
    ASSERT_TRUE(editor.Analyze());
    if (!ReshapeAnOperand(editor)) continue;
    CaseGraph source = editor.Finish();
    for (Port& output : source.graph.outputs) output.declared.reset();
    const Case c{.expect = Expectation::kEither,
                 .graphs = {{"g", std::move(source)}},
                 .threads = {{RunGraphStep{.graph = "g"}}}};
    const std::optional<Finding> finding = runner.Run(c).value_or(std::nullopt);
    EXPECT_FALSE(finding) << finding->details;
  }
}

INSTANTIATE_TEST_SUITE_P(, ExpandedFunction, ::testing::ValuesIn(ExpandedFunctionNames()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace temper
