#include "tests/support/helpers.h"

namespace temper {
namespace {

// Runs `nodes` within 1 MiB. They follow nodes that define `big` and `product`, which would take a
// gigabyte if they were computed.
absl::StatusOr<Tensor> RunBesideHugeConstants(std::string_view nodes,
                                              std::string_view input = "[1]") {
  const Graph graph = ParseGraph(absl::StrCat("g (float", input, R"( x) => (y)
      <int64[2] dims = {16384, 16384}, int64[2] vast = {4000000, 4000000}, bool no = {0},
       int64[1] zero = {0}, int64 once = {1}> {
        big = ConstantOfShape (dims)
        product = MatMul (big, big) )",
                                              nodes, "}"));
  ABSL_ASSIGN_OR_RETURN(
      const auto session,
      Session::Compile(MakeRuntime({.threads = 1, .memory_limit = 1 << 20}), graph));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, session->Run({{"x", Floats({1}, {2})}}));
  return outputs[0];
}

auto IsNegated() { return IsOkAndHolds(Floats({1}, {-2})); }

TEST(DeadCode, IsNotFolded) {
  for (const char* input : {"[1]", "[N]"})
    EXPECT_THAT(RunBesideHugeConstants("y = Neg (x)", input), IsNegated());
  EXPECT_THAT(RunBesideHugeConstants("v = ConstantOfShape (vast) q = Div (zero, zero) y = Neg (x)"),
              IsNegated());
}

TEST(DeadCode, IncludesWhatOnlyAnUntakenBranchReads) {
  EXPECT_THAT(RunBesideHugeConstants(R"(y = If <then_branch = a () => (p) { p = Add (x, product) },
                                               else_branch = b () => (q) { q = Neg (x) }> (no))"),
              IsNegated());
}

TEST(DeadCode, IncludesWhatOnlyDeadCodeInASubgraphReads) {
  EXPECT_THAT(RunBesideHugeConstants(R"(y = Loop <body = a (i, go, v) => (go, w) {
        w = Loop <body = b (j, more, u) => (more, n) { unused = Abs (product) n = Neg (u) }> (once, "", v)
      }> (once, "", x))"),
              IsNegated());
}

TEST(DeadCode, IncludesWhatIsReadOnlyForItsShape) {
  EXPECT_THAT(RunBesideHugeConstants("s = Shape (product) y = CastLike (s, x)"),
              IsOkAndHolds(Floats({2}, {16384, 16384})));
}

TEST(DeadCode, IncludesWhatIsReadOnlyForItsElementType) {
  for (const char* input : {"[1]", "[N]"})
    EXPECT_THAT(RunBesideHugeConstants("n = Neg (x) y = CastLike (n, product)", input),
                IsNegated());
}

TEST(DeadCode, IncludesABranchThatALargerValueRulesOut) {
  for (const int size : {65, 5000}) {
    EXPECT_THAT(RunBesideHugeConstants(absl::StrCat("k = Constant <value_ints = [", size, R"(]> ()
        zeros = ConstantOfShape (k)  top = ReduceMax (zeros)  c = Cast <to = 9> (top)
        y = If <then_branch = a () => (p) { p = Add (x, product) },
                else_branch = b () => (q) { q = Neg (x) }> (c))")),
                IsNegated());
  }
}

TEST(DeadCode, IncludesWhatOnlyAnUnusedOutputOfIfNeeds) {
  for (const char* condition : {"c = Not (no)", "c = Cast <to = 9> (x)"}) {
    for (const char* node :
         {R"(y, unused = If <then_branch = a () => (p, q) { p = Neg (x) q = Abs (product) },
                                   else_branch = b () => (r, s) { r = Abs (x) s = Abs (x) }> (c))",
          R"(unused, y = If <then_branch = a () => (q, p) { p = Neg (x) q = Abs (product) },
                                   else_branch = b () => (s, r) { r = Abs (x) s = Abs (x) }> (c)
                                unread = Abs (unused))"})
      EXPECT_THAT(RunBesideHugeConstants(absl::StrCat(condition, " ", node)), IsNegated()) << node;
  }
}

TEST(DeadCode, IncludesAValueThatALoopCarriesForNothing) {
  EXPECT_THAT(
      RunBesideHugeConstants(R"(y, unused = Loop <body = a (i, go, v, float[M,N] d) => (go, w, e) {
        w = Neg (v)  e = Abs (d) }> (once, "", x, product))"),
      IsNegated());
}

TEST(DeadCode, DoesNotIncludeACarriedValueThatTheNextIterationReads) {
  EXPECT_THAT(RunBesideHugeConstants(R"(twice = Add (once, once)
        y, unused = Loop <body = a (i, go, v, d) => (go, w, e) {
          w = Identity (d)  e = Neg (d) }> (twice, "", x, x))"),
              IsNegated());
}

TEST(DeadCode, DoesNotIncludeWhatAnOutputNeeds) {
  EXPECT_THAT(RunBesideHugeConstants("y = Add (x, big)"),
              StatusIs(absl::StatusCode::kResourceExhausted, "node 'big'"));
}

}  // namespace
}  // namespace temper
