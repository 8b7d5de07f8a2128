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
  EXPECT_THAT(devices, ElementsAre("to gpu", "gpu", "to cpu"));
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

}  // namespace
}  // namespace temper
