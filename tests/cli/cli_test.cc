#include <nlohmann/json.hpp>

#include "repro/builds.h"
#include "repro/case/case.h"
#include "repro/probes.h"
#include "repro/process.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/tensor_file.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kGraph = "g (float[N] x) => (float[N] y) { [rectify] y = Relu (x) }";

class Cli : public ::testing::Test {
 protected:
  Cli() { TEMPER_CHECK(WriteTensorFile(folder_ / "x.npy", Floats({2}, {-1, 2})).ok()); }

  ProcessResult Temper(std::vector<std::string> arguments,
                       std::map<std::string, std::string> environment = {}) const {
    arguments.insert(arguments.begin(), program_);
    return RunProcess({std::move(arguments), std::move(environment)}, absl::Minutes(5)).value();
  }

  Json TemperJson(std::vector<std::string> arguments, int status) const {
    arguments.emplace_back("--json");
    const ProcessResult result = Temper(std::move(arguments));
    EXPECT_EQ(result.status, status) << result.output << result.errors;
    return Json::parse(result.output);
  }

  void ExpectBadInput(const std::vector<std::string>& arguments, const std::string& message) const {
    const ProcessResult result = Temper(arguments);
    EXPECT_EQ(result.status, 2) << message;
    EXPECT_THAT(result.output + result.errors, HasSubstr(message));
  }

  std::string WriteCaseFile(std::string_view rest) const {
    return folder_.Write("case.toml",
                         absl::StrCat("format = 1\ngraphs.g = '''", ModelSource(kGraph),
                                      "'''\ndata.g.x.shape = [2]\n", rest));
  }

  // A copy of the command with no sanitizer builds beside it.
  void MoveAwayFromTheBuilds() {
    fs::create_directories(folder_ / "build/release/bin");
    fs::copy_file(program_, folder_ / "build/release/bin/temper");
    program_ = folder_ / "build/release/bin/temper";
  }

  const ScratchFolder folder_;
  std::string program_ = fs::read_symlink("/proc/self/exe").replace_filename("temper");
  const std::string model_ =
      folder_.Write("test/model.onnx", SerializeModel(ParseGraph(kGraph)).value());
  const std::string input_ = "x=" + folder_ / "x.npy";
};

TEST_F(Cli, EveryCommandHasHelpWithAnExample) {
  for (const std::string command : {"run", "check", "bench", "fuzz", "replay", "doctor"}) {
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
  const Json failed = TemperJson(
      {"replay",
       WriteCaseFile("threads = [{ steps = [{ do = 'run', graph = 'g', error = 'x' }] }]"),
       "--runs", "2"},
      1)["results"][0];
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

TEST_F(Cli, ReplaySweepsEverySeam) {
  const Json positions =
      TemperJson({"replay", WriteCaseFile("runtime.engine = 'pooled'"), "--sweep"},
                 0)["results"][0]["positions"];
  for (const std::string_view seam : Fault::kNames) EXPECT_GT(positions[seam], 0) << seam;
}

TEST_F(Cli, ReplayDoesNotCallAFindingFromElsewherePassed) {
  EXPECT_EQ(TemperJson({"replay", WriteCaseFile("found.libraries = 'oneDNN 1.0'")},
                       3)["results"][0]["status"],
            "cannot reproduce here");
  EXPECT_EQ(TemperJson({"replay", WriteCaseFile("found.isa = 'SSE41'")}, 0)["results"][0]["status"],
            "passed");
}

TEST_F(Cli, FuzzRunsEveryTarget) {
  const Json report = TemperJson(
      {"fuzz", "--time", "4s", "--seed", "1", "--dir", folder_ / "campaign", "--model", model_}, 0);
  ASSERT_EQ(report["targets"].size(), 7);
  for (const Json& target : report["targets"]) EXPECT_GT(target["executions"], 0) << target;
  EXPECT_GT(report["targets"][4]["distinct_schedules"], 0);
  EXPECT_GT(report["targets"][6]["graphs_compared"], 0);
  EXPECT_EQ(report["findings"], Json::array());
}

TEST_F(Cli, FuzzFilesAFindingOnceAndItReplays) {
  const std::string failing =
      ReadFile(WriteCaseFile("threads = [{ steps = [{ do = 'run', graph = 'g', error = 'x' }] }]"))
          .value();
  folder_.Write("campaign/corpus/graph/failing", failing);
  const Json findings =
      TemperJson({"fuzz", "graph", "--time", "2s", "--dir", folder_ / "campaign"}, 1)["findings"];
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(LoadCase(findings[0]["case"].get<std::string>()).value().found.value().libraries,
            LibraryVersions());
  EXPECT_EQ(TemperJson({"replay", findings[0]["case"]}, 1)["results"][0]["signature"],
            findings[0]["signature"]);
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
      RunProcess({{FindProgram("asan", "temper_probe").value(), "guard-page", "faulty"}},
                 absl::Minutes(1))
          .value();
  EXPECT_THAT(
      result.errors,
      ::testing::ContainsRegex(
          R"(node 'y' \(Relu\), kernel probe jit:.* past the end of input 0 \('x', float\[400\]\))"));
}

}  // namespace
}  // namespace temper
