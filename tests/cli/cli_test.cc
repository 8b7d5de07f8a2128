#include "repro/builds.h"
#include "repro/probes.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

TEST_F(Cli, EveryCommandHasHelpWithAnExample) {
  for (const std::string command :
       {"run", "check", "bench", "fuzz", "replay", "reproduce", "triage", "minimize", "promote",
        "export", "report", "compare", "doctor"}) {
    const ProcessResult result = Temper({command, "--help"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.output, HasSubstr("temper " + command));
  }
  EXPECT_EQ(Temper({}).status, 2);
  ExpectBadInput({"fuzz", "--time", "soon"}, "--time is 'soon'");
  EXPECT_THAT(TemperJson({"fuzz", "graf"}, 2)["error"].get<std::string>(), HasSubstr("graf"));
}

TEST_F(Cli, RunWritesWhatCheckReads) {
  const std::string data = folder_ / "test/test_data_set_0";
  EXPECT_EQ(Temper({"run", "--input", input_, model_, "--outputs", data}).output,
            "y: float[2] = [0, 2]\n");
  ASSERT_THAT(WriteTensorFile(data + "/input_0.pb", Floats({2}, {-5, 2})), IsOk());
  folder_.Write("other/model.onnx",
                SerializeModel(ParseGraph("g (float[2,2] x) => (y) { y = Det (x) }")).value());
  const Json good = TemperJson({"check", folder_ / ""}, 0);
  EXPECT_EQ(std::tuple(good["passed"], good["failed"], good["unsupported"]), std::tuple(1, 0, 1));

  const std::string later = folder_ / "test/test_data_set_2";
  fs::copy(data, later);
  ASSERT_THAT(WriteTensorFile(later + "/input_0.pb", Floats({2}, {5, 2})), IsOk());
  EXPECT_EQ(TemperJson({"check", folder_ / "test"}, 1)["failed"], 1);
}

TEST_F(Cli, BenchNamesEachKernel) {
  const Json report = TemperJson({"bench", model_, "--runs", "3", "--kernels", "reference"}, 0);
  for (const char* key : {"median_ms", "load_ms", "peak_bytes"}) EXPECT_GT(report[key], 0) << key;
  EXPECT_EQ(report["nodes"][0]["node"], "rectify");
  EXPECT_EQ(report["nodes"][0]["kernel"], "reference");
}

TEST_F(Cli, BenchShowsWhereEachStepRuns) {
  const Json report = TemperJson({"bench", model_, "--runs", "2", "--device", "simgpu"}, 0);
  std::vector<std::string> devices;
  for (const Json& node : report["nodes"]) devices.push_back(node["device"]);
  EXPECT_THAT(devices, ElementsAre("to gpu", "gpu", "to cpu"));
  EXPECT_GT(report["gpu_peak_bytes"], 0);
}

TEST_F(Cli, SaysWhenThereIsNoGpu) {
  for (const std::vector<std::string>& arguments :
       {std::vector<std::string>{"bench", model_, "--device", "cuda"},
        {"replay", WriteCaseFile("runtime.device = 'cuda'")}}) {
    const ProcessResult result = Temper(arguments, {{"CUDA_VISIBLE_DEVICES", ""}});
    EXPECT_EQ(result.status, 3);
    EXPECT_THAT(result.output + result.errors, HasSubstr("CUDA is not available: "));
  }
}

TEST_F(Cli, BadInputExitsWithTwoAndNamesItsCause) {
  ExpectBadInput({"run", folder_.Write("cut.onnx", ReadFile(model_).value().substr(0, 30))},
                 "cut.onnx: not an ONNX model");
  ExpectBadInput(
      {"run", folder_.Write("det.onnxtxt", ModelSource("g (float[2,2] x) => (y) { y = Det (x) }"))},
      "det.onnxtxt: unsupported operators: node 'y' (Det)");
  ExpectBadInput(
      {"run", model_, "--input", "z=" + folder_ / "x.npy"},
      "input 'x' is missing, there is no input 'z'; expected (x: float[N]), got (z: float[2])");
  ExpectBadInput({"run", model_, "--input", input_, "--memory-limit", "4"},
                 "node 'rectify' (Relu): out of memory");
  ExpectBadInput({"replay", WriteCaseFile("runtime.thread = 2")},
                 "case.toml: line 5: runtime.thread: unknown key");
  EXPECT_THAT(TemperJson({"bench", folder_ / "absent.onnx"}, 2)["error"].get<std::string>(),
              HasSubstr("absent.onnx: No such file"));
}

TEST_F(Cli, ReplayCountsFailures) {
  EXPECT_EQ(
      TemperJson({"replay", WriteCaseFile(""), "--sanitizer", "tsan"}, 0)["results"][0]["failures"],
      0);
  const Json failed =
      TemperJson({"replay", WriteCaseFile(kFailingSteps), "--runs", "2"}, 1)["results"][0];
  EXPECT_EQ(failed["failures"], 2);
  EXPECT_EQ(failed["signature"], "mistake-accepted");
}

TEST_F(Cli, ReplayGivesOneTraceForAWorkload) {
  const std::string file = WriteCaseFile("runtime.engine = 'pooled'");
  const Json result =
      TemperJson({"replay", file, "--runs", "2", "--schedules", "1", "--trace"}, 0)["results"][0];
  ASSERT_EQ(result["trace_hashes"].size(), 2);
  EXPECT_EQ(result["trace_hashes"][0], result["trace_hashes"][1]);
  EXPECT_THAT(result["trace"].get<std::string>(),
              ::testing::ContainsRegex(
                  "worker 1 +lock monitor [0-9]+ +runtime/base/thread_pool.cc:[0-9]+"));
  EXPECT_EQ(TemperJson({"replay", file, "--free-running"}, 0)["results"][0]["trace_hashes"],
            Json::array());
}

TEST_F(Cli, ReplaySweepsEverySeamThatTheCaseUses) {
  const Json positions = TemperJson(
      {"replay", WriteCaseFile("runtime = { engine = 'pooled', device = 'simgpu' }"), "--sweep"},
      0)["results"][0]["positions"];
  for (const std::string_view seam : Fault::kNames)
    EXPECT_EQ(positions[seam] > 0, seam != "file") << seam;
}

TEST_F(Cli, ReplayDoesNotCallAFindingFromElsewherePassed) {
  EXPECT_EQ(TemperJson({"replay", WriteCaseFile("found.libraries = 'oneDNN 1.0'")},
                       3)["results"][0]["status"],
            "cannot reproduce here");
  EXPECT_EQ(TemperJson({"replay", WriteCaseFile("found.isa = 'SSE41'")}, 0)["results"][0]["status"],
            "passed");
}

TEST_F(Cli, DoctorFindsEveryDetectorAlive) {
  const Json checks = TemperJson({"doctor"}, 0)["checks"];
  EXPECT_GT(checks.size(), Probes().size());
}

TEST_F(Cli, DoctorNoticesADetectorThatIsSwitchedOff) {
  const ProcessResult result = Temper({"doctor"}, {{"ASAN_OPTIONS", "detect_leaks=0"}});
  EXPECT_EQ(result.status, 3);
  EXPECT_THAT(result.output, ::testing::ContainsRegex("broken +leak"));
}

TEST_F(Cli, MissingBuildsAreABrokenHarness) {
  MoveAwayFromTheBuilds();
  EXPECT_THAT(TemperJson({"fuzz", "--dir", folder_ / "campaign"}, 3)["error"].get<std::string>(),
              HasSubstr("run `make asan`"));
  EXPECT_EQ(Temper({"doctor"}).status, 3);
}

TEST(FaultInJitCode, NamesTheNodeKernelAndBuffer) {
  const ProcessResult result =
      RunProcess({{OwnBuilds() / "asan/bin/temper_probe", "guard-page", "faulty"}},
                 absl::Minutes(1))
          .value();
  EXPECT_THAT(
      result.errors,
      ::testing::ContainsRegex(
          R"(node 'y' \(Relu\), kernel probe jit:.* past the end of input 0 \('x', float\[400\]\))"));
}

}  // namespace
}  // namespace temper
