#include <thread>

#include "kernels/testing/node_draft.h"
#include "repro/case/onnx/text_printer.h"
#include "runtime/onnx/model.h"
#include "tests/support/helpers.h"

// Inputs that have an initializer.
namespace temper {
namespace {

constexpr std::string_view kGraph = R"(
    g (float[N] a, float[1] x, float[1] b) => (y)
      <float[1] a = {10.0}, float[1] b = {200.0}, float[1] c = {3000.0}> {
      n = Neg (a) s = Sum (x, b, c) y = Sub (s, n) })";

Tensor One(double value) { return Floats({1}, {value}); }

TEST(OptionalInputs, AreUsedWhenGivenAndOnlyThen) {
  const auto session =
      Session::Compile(MakeRuntime(), ParseGraph(kGraph), {.max_plans = 2}).value();
  const auto run = [&](TensorMap inputs) {
    inputs["x"] = One(1);
    Tensor output = session->Run(inputs).value()[0];
    EXPECT_THAT(session->Submit(inputs).Get().value(), ElementsAre(output));
    return output;
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(run({}), One(3211));
    EXPECT_EQ(run({{"a", One(20)}}), One(3221));
    EXPECT_EQ(run({{"a", Floats({2}, {30, 40})}}), Floats({2}, {3231, 3241}));
    EXPECT_EQ(run({{"b", One(500)}}), One(3511));
    EXPECT_EQ(run({{"a", One(20)}, {"b", One(500)}}), One(3521));
  }
  EXPECT_THAT(session->Run({{"x", One(1)}, {"b", Floats({2}, {1, 2})}}),
              IsInvalid("input 'b' has the wrong size"));
  EXPECT_THAT(session->Run({{"x", One(1)}, {"c", One(1)}}), IsInvalid("there is no input 'c'"));
}

TEST(OptionalInputs, AreListedApartFromTheRequiredOnes) {
  const auto session = Session::Compile(MakeRuntime(), ParseGraph(kGraph)).value();
  const auto named = [](const char* name) { return ::testing::Field(&Port::name, name); };
  EXPECT_THAT(session->inputs(), ElementsAre(named("x")));
  EXPECT_THAT(session->optional_inputs(), ElementsAre(named("a"), named("b")));
}

TEST(OptionalInputs, ThatAreLeftOutAreFolded) {
  const auto log = std::make_shared<KernelLog>();
  const auto session =
      Session::Compile(MakeRuntime({.threads = 1, .observer = log}), ParseGraph(kGraph)).value();
  // Counts the Neg launches of a second run, which must prepare nothing.
  const auto negations = [&](const TensorMap& inputs) {
    EXPECT_THAT(session->Run(inputs), IsOk());
    log->launches.clear();
    log->prepared = 0;
    EXPECT_THAT(session->Run(inputs), IsOk());
    EXPECT_EQ(log->prepared, 0);
    return std::ranges::count_if(
        log->launches, [](const std::string& launch) { return launch.starts_with("Neg"); });
  };
  EXPECT_EQ(negations({{"x", One(1)}}), 0);
  EXPECT_EQ(negations({{"x", One(1)}, {"b", One(1)}}), 0);
  EXPECT_EQ(negations({{"x", One(1)}, {"a", One(1)}}), 1);
}

TEST(OptionalInputs, MayDecideAShapeOrABranch) {
  const auto session = Session::Compile(MakeRuntime(), ParseGraph(R"(
      g (float[2] x, int64[2] shape = {1, 2}, bool negate = {0}) => (y) {
        r = Reshape (x, shape)
        y = If <then_branch = a () => (p) { p = Neg (r) },
                else_branch = b () => (q) { q = Abs (r) }> (negate) })"))
                           .value();
  const Tensor x = Floats({2}, {1, 2});
  EXPECT_EQ(session->Run({{"x", x}}).value()[0], Floats({1, 2}, {1, 2}));
  EXPECT_EQ(session
                ->Run({{"x", x},
                       {"shape", IndexTensor({2, 1})},
                       {"negate", SmallTensor(DType::kBool, {}, {1})}})
                .value()[0],
            Floats({2, 1}, {-1, -2}));
}

TEST(OptionalInputs, MayDifferBetweenConcurrentRunsAndAreFreedByClose) {
  const auto runtime = MakeRuntime({.threads = 2});
  const auto session =
      Session::Compile(
          runtime,
          ParseModelText(ModelSource(kGraph), {.allocator = runtime->allocator().get()}).value(),
          {.max_plans = 1})
          .value();
  {
    std::vector<std::jthread> threads;
    for (const auto& [name, sum] : {std::pair("a", 3201), std::pair("b", 3011)}) {
      threads.emplace_back([&session, name, sum] {
        for (int i = 0; i < 10; ++i)
          EXPECT_EQ(session->Run({{"x", One(1)}, {name, One(i)}}).value()[0], One(sum + i));
      });
    }
  }
  session->Close();
  EXPECT_EQ(runtime->memory_stats().live_bytes, 0);
}

TEST(OptionalInputs, SurviveBothFileFormatsInTheirOrder) {
  const std::string text = PrintModelText(ParseGraph(kGraph)).text;
  EXPECT_THAT(text, HasSubstr("(float[N] a, float[1] x, float[1] b)"));
  EXPECT_EQ(PrintModelText(ParseModelText(text).value()).text, text);
  EXPECT_EQ(PrintModelText(ParseModel(SerializeModel(ParseGraph(kGraph)).value()).value()).text,
            text);
}

}  // namespace
}  // namespace temper
