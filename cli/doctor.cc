#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "cli/command.h"
#include "fuzz/campaign/run_problems.h"
#include "fuzz/targets/support/campaign_channel.h"
#include "fuzz/targets/support/requirements.h"
#include "kernels/backends/onednn/version.h"
#include "kernels/builtin.h"
#include "kernels/testing/custom.h"
#include "repro/case/onnx/schema.h"
#include "repro/launch/builds.h"
#include "repro/launch/process.h"
#include "repro/launch/temporary_folder.h"
#include "repro/worker/probes.h"
#include "runtime/onnx/model.h"
#include "runtime/session/session.h"
#include "sanitizers/reports/report_parser.h"

namespace temper {
namespace {

constexpr absl::Duration kTimeLimit = absl::Minutes(1);

// The result of one check.
struct Diagnosis {
  Exit exit = Exit::kClean;
  std::string message;
};

absl::StatusOr<ProcessResult> RunProgram(std::string_view sanitizer, std::string_view name,
                                         const std::vector<std::string>& arguments) {
  ABSL_ASSIGN_OR_RETURN(Invocation invocation, Build{std::string(sanitizer)}.Invoke(name));
  invocation.arguments.insert(invocation.arguments.end(), arguments.begin(), arguments.end());
  return RunProcess(invocation, kTimeLimit);
}

// Returns nothing if the run was clean. A report from correct code is a finding, and any other
// failure means that the set-up is broken.
absl::StatusOr<std::optional<Diagnosis>> DiagnoseCleanRun(const ProcessResult& run) {
  if (const std::optional<Finding> finding = FindInLog(run.errors))
    return Diagnosis{Exit::kFinding, absl::StrCat(finding->signature, "\n", finding->details)};
  if (run.status != 0)
    return absl::UnavailableError(absl::StrCat("a clean run failed with no report: ",
                                               absl::StripAsciiWhitespace(run.errors)));
  return std::nullopt;
}

absl::StatusOr<Diagnosis> CheckDetector(const Probe& probe) {
  ABSL_ASSIGN_OR_RETURN(const ProcessResult clean, RunProgram(probe.sanitizer, "temper_probe",
                                                              {std::string(probe.name), "clean"}));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Diagnosis> problem, DiagnoseCleanRun(clean));
  if (problem) return *problem;
  ABSL_ASSIGN_OR_RETURN(
      const ProcessResult faulty,
      RunProgram(probe.sanitizer, "temper_probe", {std::string(probe.name), "faulty"}));
  const std::optional<Finding> caught = FindInLog(faulty.errors);
  if (!caught || !caught->signature.starts_with(probe.signature)) {
    return absl::UnavailableError(absl::StrCat("the deliberate bug gave ",
                                               caught ? caught->signature : "no report",
                                               "; expected ", probe.signature));
  }
  return Diagnosis{Exit::kClean, "caught " + caught->signature};
}

absl::StatusOr<Diagnosis> CheckFuzzer(std::string_view sanitizer) {
  ABSL_ASSIGN_OR_RETURN(const ProcessResult run,
                        RunProgram(sanitizer, "fuzz_graph",
                                   {"-runs=10", "-seed=1", "-exact_artifact_path=/dev/null"}));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Diagnosis> problem, DiagnoseCleanRun(run));
  if (problem) return *problem;
  if (!absl::StrContains(run.errors, "NEW "))
    return absl::UnavailableError("libFuzzer saw no coverage");
  return Diagnosis{Exit::kClean, "coverage guides the fuzzer"};
}

absl::StatusOr<Diagnosis> CheckCustomKernels() {
  ABSL_RETURN_IF_ERROR(CheckFuzzingSetUp(/*uses_cuda=*/false));
  ABSL_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const CampaignChannel channel(folder.path());
  ABSL_ASSIGN_OR_RETURN(const ProcessResult run,
                        RunProgram("asan", "fuzz_graph",
                                   {"-runs=2000", "-max_total_time=20", "-seed=1",
                                    "-exact_artifact_path=/dev/null", channel.Argument()}));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Diagnosis> problem, DiagnoseCleanRun(run));
  if (problem) return *problem;
  const FuzzerRecord fuzzer{.target = "graph", .edges = 1, .counters = channel.ReadCounters()};
  const std::vector<std::string> unchecked =
      FindUncheckedKernels({&fuzzer, 1}, *RegistryUnderTest(), GeneratorsUnderTest());
  if (!unchecked.empty()) return absl::UnavailableError(absl::StrJoin(unchecked, "\n"));
  return Diagnosis{Exit::kClean, "the fuzzer reaches them"};
}

absl::StatusOr<Diagnosis> CheckCpu() {
  ABSL_ASSIGN_OR_RETURN(Graph graph, ParseModelText(R"(<ir_version: 10, opset_import: ["" : 21]>
      tiny (float[1,1,3] x) => (y) <float[1,1,2] w = {1.0, -1.0}> { c = Conv (x, w) y = Relu (c) })"));
  ABSL_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create(BuiltinRegistry()));
  ABSL_ASSIGN_OR_RETURN(const auto session, Session::Compile(runtime, std::move(graph)));
  ABSL_ASSIGN_OR_RETURN(const Tensor x, Tensor::From<float>({1, 1, 3}, {5, 2, 4}));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, session->Run({{"x", x}}));
  if (!std::ranges::equal(outputs[0].data<float>(), std::array{3.0F, 0.0F}))
    return Diagnosis{Exit::kFinding, "a tiny model gave wrong values"};
  return Diagnosis{Exit::kClean, "a tiny model runs"};
}

class DoctorCommand final : public Command {
 public:
  Help help() const override {
    return {"doctor", "Prove that every detector works on this machine", "temper doctor"};
  }
  void Declare(Flags& /*flags*/) override {}

  absl::StatusOr<Report> Run() override {
    const Json versions = {{"temper", TEMPER_VERSION},
                           {"compiler", __VERSION__},
                           {"onednn", OneDnnVersion()},
                           {"onnx", OnnxVersion()},
                           {"abseil", absl::StrCat(ABSL_LTS_RELEASE_VERSION)},
                           {"isa", OneDnnIsa()}};
    report_.json = {{"versions", versions}, {"checks", Json::array()}};
    for (const auto& [name, version] : versions.items())
      absl::StrAppendFormat(&report_.text, "%-9s %s\n", name, version.get<std::string>());
    report_.text += "\n";

    Record("cpu device", CheckCpu());
    // The ASan build's own command is meant to work with no other build.
    const bool omits_tsan = OwnBuildName() == "asan" && !Build{"tsan"}.Invoke("fuzz_graph").ok();
    for (const Probe& probe : Probes()) {
      if (probe.sanitizer != "tsan" || !omits_tsan)
        Record(absl::StrCat(probe.name, " (", probe.sanitizer, ")"), CheckDetector(probe));
    }
    for (const std::string_view sanitizer : kSanitizers) {
      if (sanitizer != "tsan" || !omits_tsan)
        Record(absl::StrCat("libFuzzer (", sanitizer, ")"), CheckFuzzer(sanitizer));
    }
    if (Build{std::string(kFastBuild)}.Invoke("fuzz_graph").ok())
      Record("libFuzzer (fast)", CheckFuzzer(kFastBuild));
    if (!OwnCustomKernels().empty()) Record("your kernels", CheckCustomKernels());
    if (omits_tsan)
      report_.text += "\nTSan is not built, so races would go unseen; `make harness` adds it.\n";

    if (report_.exit == Exit::kClean) report_.text += "\nEverything works.\n";
    if (report_.exit == Exit::kFinding) report_.text += "\nThe set-up works, and it found a bug.\n";
    if (report_.exit == Exit::kBrokenHarness)
      report_.text +=
          "\nThe set-up is broken, so a campaign without findings would prove little.\n";
    return report_;
  }

 private:
  void Record(const std::string& name, const absl::StatusOr<Diagnosis>& result) {
    const Diagnosis diagnosis =
        result.value_or(Diagnosis{Exit::kBrokenHarness, std::string(result.status().message())});
    constexpr std::array kStatuses = {"ok", "finding", "", "broken"};
    const char* const status = kStatuses[static_cast<size_t>(diagnosis.exit)];
    report_.exit = std::max(report_.exit, diagnosis.exit);
    report_.json["checks"].push_back(
        {{"name", name}, {"status", status}, {"message", diagnosis.message}});
    absl::StrAppendFormat(&report_.text, "%-8s %-27s %s\n", status, name, diagnosis.message);
  }

  Report report_;
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

}  // namespace temper
