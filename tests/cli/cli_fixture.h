#pragma once

#include <nlohmann/json.hpp>

#include "repro/launch/process.h"
#include "runtime/base/file.h"
#include "runtime/onnx/model.h"
#include "runtime/onnx/tensor_file.h"
#include "tests/support/helpers.h"

namespace temper {

namespace fs = std::filesystem;
using Json = nlohmann::json;

// Runs the `temper` command on files in a scratch folder.
class Cli : public ::testing::Test {
 protected:
  static constexpr std::string_view kGraph =
      "g (float[N] x) => (float[N] y) { [rectify] y = Relu (x) }";
  // An argument for WriteCaseFile. The case fails in any build, because the error that it expects
  // never happens.
  static constexpr std::string_view kFailingSteps =
      "threads = [{ steps = [{ do = 'run', graph = 'g', error = 'x' }] }]";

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

  // Switches to a copy of the command that has no sanitizer builds beside it.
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

}  // namespace temper
