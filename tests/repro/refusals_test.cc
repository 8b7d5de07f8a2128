#include "kernels/builtin.h"
#include "runtime/op/backward.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

std::string SignatureOf(const Case& c, const std::shared_ptr<Registry>& registry) {
  const Verdict verdict = CaseRunner(registry).Run(c);
  return verdict.ok() ? verdict->value_or(Finding{"clean"}).signature : "bad case";
}

Case CaseOf(std::string_view graph) {
  return ParseCase(absl::StrCat("format = 1\ngraphs.g = '''", ModelSource(graph), "'''")).value();
}

TEST(Refusals, RunningAGraphThatOnnxRejectsIsAFinding) {
  const Case c = CaseOf("g (float[2] x) => (y) { t = Tanh (x) y = Relu <slope = 1> (t) }");
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  EXPECT_EQ(SignatureOf(c, registry), "bad case");
  OpDef lenient = *registry->FindOp("Relu");
  lenient.attributes.push_back({"slope", AttributeKind::kInt});
  registry->AddOp(lenient);
  EXPECT_EQ(SignatureOf(c, registry), "invalid-graph-accepted: Relu");
}

TEST(Refusals, ARefusalInsideASubgraphIsFiledUnderTheOuterOperator) {
  Case c = CaseOf(R"(g (float[3] x, bool c) => (float[1] y) {
    i = Constant <value = int64[1] {7}> ()
    y = If (c) <then_branch = t () => (float[1] a) { a = Gather (x, i) },
                else_branch = e () => (float[1] b) { b = Gather (x, i) }>
  })");
  c.expect = Expectation::kValid;
  EXPECT_EQ(SignatureOf(c, BuiltinRegistry()), "valid-graph-refused: If");
}

TEST(Refusals, AttentionRefusesAKeyOfFiveAxes) {
  const Graph graph = ParseGraph(
      "g (float[1,3,1,1] q, float[1,1,1,1,1] k, float[1,1,1,3] v) => (y) { y = Attention (q, k, v) "
      "}",
      23);
  EXPECT_THAT(Session::Compile(MakeRuntime(), graph), IsInvalid("expected rank 3 or 4"));
}

TEST(Refusals, RefusingAGradientThatShouldExistIsAFinding) {
  Case c = CaseOf("g (float[2] x) => (y) { y = Tanh (x) }");
  c.expect = Expectation::kValid;
  c.graphs.at("g").differentiated = true;
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddGradient(
      "Tanh", {[](Backward& g) {
        g.Fail(WithReason(Unsupported("Tanh has no gradient"), reasons::kNoGradient));
      }});
  EXPECT_EQ(SignatureOf(c, registry), "gradient-refused: Tanh");
}

}  // namespace
}  // namespace temper
