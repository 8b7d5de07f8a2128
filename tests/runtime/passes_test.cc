#include "kernels/builtin.h"
#include "kernels/testing/fill.h"
#include "kernels/testing/node_draft.h"
#include "tests/support/helpers.h"

// Checks which kernels are left to run after the passes. The fuzzer and the regression cases check
// the values.
namespace temper {
namespace {

// Returns the kernels that a run launches. Inputs whose names start with "w" become weights.
std::vector<std::string> Launches(std::string_view text) {
  Graph graph = ParseGraph(text);
  TensorMap inputs;
  std::erase_if(graph.inputs, [&](const Port& port) {
    const bool weight = port.name.starts_with('w');
    (weight ? graph.values[port.value].constant : inputs[port.name]) =
        MakeFilled(SmallType(port.declared->dtype, *port.declared->FixedDims()),
                   {FillRule::kPositive})
            .value();
    return weight;
  });
  const auto log = std::make_shared<KernelLog>();
  const auto session =
      Session::Compile(MakeRuntime({.threads = 1, .observer = log}), graph).value();
  log->launches.clear();
  EXPECT_THAT(session->Run(inputs), IsOk());
  return log->launches;
}

TEST(Passes, FoldConstantsAndShapes) {
  EXPECT_THAT(Launches("g (float[2,3] x, float[2,3] w) => (y) { s = Shape (x) z = ConstantOfShape "
                       "(s) t = Tanh (w) u = Add (t, z) y = Mul (x, u) }"),
              ElementsAre("Mul tiny"));
}

TEST(Passes, LeaveALongFourierTransformToTheTunedKernel) {
  EXPECT_THAT(Launches("g (float[1,64,1] w) => (y) { y = DFT (w) }"),
              ::testing::Not(::testing::Contains("DFT native")));
  EXPECT_THAT(Launches("g (float[1,65536,1] w) => (y) { y = DFT (w) }"), ElementsAre("DFT native"));
}

TEST(Passes, RemoveDeadRepeatedAndIdentityNodes) {
  EXPECT_THAT(Launches("g (float[4] x) => (y) { dead = Sigmoid (x) i = Identity (x) d, mask = "
                       "Dropout (x) a = Tanh (i) b = Tanh (d) y = Add (a, b) }"),
              ElementsAre("Tanh highway", "Add tiny"));
}

TEST(Passes, KeepNodesThatDifferInAnAttribute) {
  EXPECT_THAT(
      Launches(
          "g (float[2,2] x) => (a, b) { a = Softmax <axis = 0> (x) b = Softmax <axis = 1> (x) }"),
      ElementsAre("Softmax highway", "Softmax highway"));
}

TEST(Passes, AResidualBlockIsTwoKernelsBetweenTwoReorders) {
  EXPECT_THAT(
      Launches(R"(g (float[1,8,5,6] x, float[8,8,1,1] w, float[8] wv, float[8,1,1] wc) => (y) {
      a = Conv (x, w) b = BatchNormalization (a, wv, wv, wv, wv) c = Mul (b, wc) d = Add (c, wc) e = Relu (d)
      f = Conv (e, w) h = Add (x, f) y = Relu (h) })"),
      ElementsAre("temper.Reorder native", "Conv+1 onednn", "Conv+2 onednn",
                  "temper.Reorder native"));
}

TEST(Passes, MatMulTakesBiasResidualAndActivation) {
  EXPECT_THAT(Launches("g (float[4,8] x, float[8,8] w, float[8] wb) => (y) { a = MatMul (x, w) b = "
                       "Add (a, wb) c = Add (b, x) y = Tanh (c) }"),
              ElementsAre("MatMul+3 onednn"));
}

TEST(Passes, ChannelsStayLastThroughShufflePoolAndConcat) {
  EXPECT_THAT(
      Launches(
          R"(g (float[1,8,4,6] x, float[8,8,1,1] w) => (y) <int64[5] split = {1, 2, 4, 4, 6}, int64[4] whole = {1, 8, 4, 6}> {
      a = Conv (x, w) b = Reshape (a, split) c = Transpose <perm = [0, 2, 1, 3, 4]> (b) d = Reshape (c, whole)
      e = Concat <axis = 1> (d, a) y = GlobalAveragePool (e) })"),
      ElementsAre("temper.Reorder native", "Conv onednn", "Gather native", "Concat native",
                  "GlobalAveragePool onednn"));
}

TEST(Passes, AreVerified) {
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddFusion({"careless", [](Graph& graph, const Environment&) {
                         graph.nodes.erase(graph.nodes.begin());
                         return absl::OkStatus();
                       }});
  const auto session =
      Session::Compile(Runtime::Create(registry).value(),
                       ParseGraph("g (float[2] x) => (y) { a = Tanh (x) y = Tanh (a) }"));
  EXPECT_THAT(session, StatusIs(absl::StatusCode::kInternal, "pass 'careless' broke the graph"));
  EXPECT_TRUE(HasReason(session.status(), reasons::kUndefinedValue));
  EXPECT_EQ(DetailsOf(session.status()).node, "y");
}

}  // namespace
}  // namespace temper
