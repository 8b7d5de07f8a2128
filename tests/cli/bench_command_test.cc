#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

TEST_F(Cli, BenchNamesEachKernel) {
  const Json report = TemperJson({"bench", model_, "--runs", "3", "--kernels", "reference"}, 0);
  for (const char* key : {"median_ms", "load_ms", "peak_bytes"}) EXPECT_GT(report[key], 0) << key;
  EXPECT_EQ(report["nodes"][0]["node"], "rectify");
  EXPECT_EQ(report["nodes"][0]["kernel"], "reference");
}

TEST_F(Cli, BenchShowsWhereEachNodeRuns) {
  const Json report = TemperJson({"bench", model_, "--runs", "2", "--device", "simgpu"}, 0);
  std::vector<std::string> devices;
  for (const Json& node : report["nodes"]) devices.push_back(node["device"]);
  EXPECT_THAT(devices, ElementsAre("to gpu", "gpu"));
  for (const char* count : {"uploads", "downloads", "waits"})
    EXPECT_EQ(report["gpu"][count], 1) << count;
  EXPECT_GT(report["gpu_peak_bytes"], 0);
}

TEST_F(Cli, BenchNamesEachFusedActivation) {
  for (const std::string op : {"Relu", "Tanh", "Sigmoid", "Gelu"}) {
    const std::string model = folder_.Write(
        "fused.onnxtxt",
        ModelSource(absl::StrCat(
            "g (float[4,8] x, float[8,8] w) => (y) { m = MatMul (x, w) y = ", op, " (m) }")));
    EXPECT_EQ(TemperJson({"bench", model, "--runs", "1"}, 0)["nodes"][0]["op"], "MatMul+" + op);
  }
}

TEST_F(Cli, BenchGeneratesNoValueForAnInputWithAnInitializer) {
  const std::string model = folder_.Write(
      "optional.onnxtxt",
      ModelSource("g (float[2] z, float[2] x = {1.0, 2.0}) => (y) { n = Neg (x) y = Div (z, n) }"));
  EXPECT_EQ(TemperJson({"bench", model, "--runs", "1"}, 0)["nodes"].size(), 1);
  EXPECT_EQ(TemperJson({"bench", model, "--runs", "1", "--input", input_}, 0)["nodes"].size(), 2);
}

TEST_F(Cli, BenchTimesTheFirstPassOfASeriesApart) {
  const Json report = TemperJson({"bench", model_, "--runs", "2", "--dim", "N=2..6:2"}, 0);
  ASSERT_EQ(report["series"].size(), 3);
  EXPECT_EQ(report["series"][2]["shapes"]["x"], Json::array({6}));
  double first_ms = 0;
  for (const Json& run : report["series"]) {
    EXPECT_GT(run["median_ms"], 0);
    first_ms += run["first_ms"].get<double>();
  }
  EXPECT_NEAR(report["first_ms"].get<double>(), first_ms, 1e-6);
  EXPECT_EQ(report["nodes"].size(), 1);
  EXPECT_THAT(Temper({"bench", model_, "--shape", "x=3..4"}).output,
              ::testing::AllOf(HasSubstr("x=4 (N=4)"), HasSubstr("passes of 2 shapes")));
}

TEST_F(Cli, BenchHasOneRowForEachNodeOfALoopOrBetweenPlans) {
  const std::string model = folder_.Write("loop.onnxtxt", ModelSource(R"(
    g (float[N] x) => (y) <int64 turns = {3}, int64[1] zero = {0}> {
      y = Loop (turns, , x) <body = b (int64 i, bool go, s) => (bool on, r) {
        on = Identity (go)  first = Unsqueeze (i, zero)  last = Shape (x)
        [cut] part = Slice (x, first, last)  [sum] total = ReduceSum (part)  r = Add (s, total) }> })"));
  const Json nodes = TemperJson({"bench", model, "--runs", "2", "--dim", "N=4,9"}, 0)["nodes"];
  for (const char* name : {"cut", "sum"}) {
    const auto is_named = [&](const Json& node) { return node["node"] == name; };
    EXPECT_EQ(std::ranges::count_if(nodes, is_named), 1) << name << nodes;
  }
}

TEST_F(Cli, BenchSaysWhatIsWrongWithAShape) {
  ExpectBadInput({"bench", model_, "--dim", "M=2"}, "open dimensions are 'N'");
  ExpectBadInput({"bench", model_, "--input", input_, "--shape", "x=3"}, "its file has 2");
  const std::string model = folder_.Write(
      "odd.onnxtxt",
      ModelSource("g (float[N] x) => (y) <int64[2] s = {2, -1}> { y = Reshape (x, s) }"));
  ExpectBadInput({"bench", model, "--dim", "N=2..3"},
                 "The inputs were x=3 (N=3).\nSet the open dimensions with --dim N=N");
}

}  // namespace
}  // namespace temper
