// A case that has stopped checking what it states must not pass.
#include "repro/launch/builds.h"
#include "repro/launch/verdict.h"
#include "runtime/session/shared_environment.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

class MissedChecks : public Cli {
 protected:
  // Graph `ok` is sound, `unknown` has an operator that nobody knows, and `bad` has a wrong axis.
  std::string CaseWith(std::string_view steps, std::string_view settings = "") const {
    const auto graph = [](std::string_view name, std::string_view node) {
      return absl::StrCat(
          "graphs.", name, " = '''",
          ModelSource(absl::StrCat("g (float[1,2] x) => (float[1,2] y) { y = ", node, " (x) }")),
          "'''\n");
    };
    return folder_.Write(
        "case.toml",
        absl::StrCat("format = 1\nvalid = true\nfound.sanitizer = 'release'\n", graph("ok", "Abs"),
                     graph("unknown", "NoSuchOp"), graph("bad", "Softmax <axis = 7>"), settings,
                     "\nthreads = [{ steps = [", steps, "] }]"));
  }

  static ProcessResult Replay(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), ProgramFolder() / "temper_replay");
    return RunProcess({std::move(arguments)}, absl::Minutes(5)).value();
  }

  void ExpectMissed(std::string_view steps, const std::string& message,
                    std::string_view settings = kPooled) const {
    const ProcessResult result = Replay({CaseWith(steps, settings), "--schedules", "2"});
    EXPECT_EQ(result.status, kExitMissedCheck) << steps << "\n" << result.errors;
    EXPECT_THAT(result.errors, HasSubstr(message)) << steps;
  }

  void ExpectPass(std::string_view steps, std::string_view settings = kPooled) const {
    const ProcessResult result = Replay({CaseWith(steps, settings)});
    EXPECT_EQ(result.status, 0) << steps << "\n" << result.errors;
  }

  static constexpr std::string_view kPooled = "runtime.engine = 'pooled'";
  static constexpr std::string_view kInAProcess = "process.library = 'linked'";
};

TEST_F(MissedChecks, AnExpectationOfARefusedRunFailsTheReplay) {
  const std::string file =
      CaseWith("{ do = 'run', graph = 'unknown', expect.y.values = [7, 7] }", kPooled);
  const Json result = TemperJson({"replay", file}, 2)["results"][0];
  EXPECT_EQ(result["status"], "missed a check");
  EXPECT_THAT(result.dump(), ::testing::AllOf(HasSubstr("thread 1, step 1 (run): what it expects"),
                                              HasSubstr("NoSuchOp")));
  EXPECT_EQ(Temper({"replay", file, "--debugger"}).status, 2);
  EXPECT_EQ(Temper({"replay", file, "--sweep"}).status, 2);
  EXPECT_EQ(Temper({"replay", file, "--free-running"}).status, 2);
}

TEST_F(MissedChecks, AnExpectationThatIsNeverReachedFails) {
  const std::string compile = "{ do = 'compile', graph = 'ok', as = 's' }, ";
  const std::string run = "{ do = 'run', session = 's', expect.y.values = [7, 7] }";
  const std::string submit = "{ do = 'submit', session = 's', expect.y.values = [7, 7]";
  for (const std::string& steps :
       {"{ do = 'drop', session = 's' }, " + run, "{ do = 'close', session = 's' }, " + run,
        "{ do = 'exit' }, " + run, submit + " }",
        submit + ", as = 'f' }, { do = 'drop', future = 'f' }",
        absl::StrCat("{ do = 'close', runtime = 'main' }, { do = 'task', steps = [", run, "] }")})
    ExpectMissed(compile + steps, "what it expects was never compared");
  ExpectMissed("{ do = 'run', graph = 'ok', expect.y.values = [7, 7] }", "never compared",
               "runtime = { engine = 'pooled', memory_limit = 1 }");
  ExpectMissed("{ do = 'run', graph = 'bad', error = 'axis', expect.y.values = [7, 7] }",
               "never compared", "");
}

TEST_F(MissedChecks, AnExpectationOfTrainingThatIsNeverReachedFails) {
  const std::string net = absl::StrCat(
      "data.net.w.constant = true\ngraphs.net = '''",
      ModelSource("g (float[1,2] x, float[2] w) => (float[1,2] y) { y = Mul (x, w) }"), "'''");
  ExpectMissed(R"({ do = 'trainer', graph = 'net', as = 't' },
      { do = 'queue', graph = 'net', examples = 2, epochs = 1, as = 'q' },
      { do = 'train', trainer = 't', from = 'q', count = 3, expect.y.values = [7, 7] })",
               "step 3 (train): what it expects", net);
  ExpectMissed(R"({ do = 'store', graph = 'net', as = 'p' },
      { do = 'pull', store = 'p', round = 1, expect.w.values = [7, 7] })",
               "step 2 (pull): what it expects", net);
}

TEST_F(MissedChecks, AStatedErrorThatNeverComesFails) {
  ExpectMissed(R"({ do = 'compile', graph = 'ok', as = 's' }, { do = 'run', session = 's' },
      { do = 'drop', session = 's' }, { do = 'run', session = 's', error = 'closed' })",
               "step 4 (run): the error that it states never came; it was never reached");
}

TEST_F(MissedChecks, ACaseWhoseEveryRunIsRefusedOrSkippedFails) {
  const std::string message = "no step of this kind had an effect";
  ExpectMissed("{ do = 'run', graph = 'bad' }, { do = 'task' }", message);
  ExpectMissed("{ do = 'run', graph = 'bad' }", message, kInAProcess);
  ExpectMissed("{ do = 'run', graph = 'ok' }, { do = 'eager', graph = 'bad' }", message);
  ExpectMissed("{ do = 'run', graph = 'ok' }, { do = 'trainer', graph = 'bad' }", message);
  ExpectMissed("{ do = 'drop', runtime = 'main' }, { do = 'run', graph = 'ok' }", message);
  ExpectMissed("{ do = 'run', graph = 'ok' }, { do = 'run', graph = 'unknown' }",
               "step 2 (run): this build does not support it");
}

TEST_F(MissedChecks, AGraphWithNoGradientFails) {
  ExpectMissed("{ do = 'compile', graph = 'd', as = 's' }, { do = 'run', session = 's' }",
               "no gradient",
               absl::StrCat("differentiate = ['d']\ngraphs.d = '''",
                            ModelSource("g (float[2,2] x) => (y) { y = ReduceProd (x) }"), "'''"));
}

TEST_F(MissedChecks, RefusalsThatTheCaseAccountsForPass) {
  ExpectPass("{ do = 'run', graph = 'bad', error = 'axis' }");
  ExpectPass("{ do = 'eager', graph = 'bad', error = 'axis' }");
  ExpectPass("{ do = 'close', runtime = 'main' }, { do = 'run', graph = 'ok' }");
  ExpectPass("{ do = 'task' }", "runtime.engine = 'pooled'\nfaults = [{ at = 'thread', nth = 1 }]");
  const std::string expecting =
      "{ do = 'run', graph = 'ok', inputs.x.values = [-1, 2], expect.y.values = [1, 2] }";
  ExpectPass(expecting, kInAProcess);
  ExpectPass("{ do = 'thread', steps = [" + expecting + "] }");
  ExpectPass("{ do = 'fork', steps = [{ do = 'run', graph = 'ok', error = 'fork' }] }");
  EXPECT_EQ(Replay({CaseWith("{ do = 'eager', graph = 'ok', error = 'axis' }")}).status, 1);
}

TEST_F(MissedChecks, ASingleRefusedStepIsCounted) {
  const std::string file =
      CaseWith("{ do = 'run', graph = 'ok' }, { do = 'run', graph = 'bad' }", kPooled);
  EXPECT_EQ(TemperJson({"replay", file}, 0)["results"][0]["steps_without_effect"], 1);
}

TEST_F(MissedChecks, AreNoFindingForFuzzersOrTheMinimizer) {
  const std::string file = CaseWith("{ do = 'run', graph = 'bad' }", kPooled);
  CaseRunner runner(MakeRuntime()->shared_environment()->registry);
  ExpectSilence(runner, LoadCase(file).value());
  ExpectBadInput({"minimize", file}, "does not fail under release");
}

TEST_F(MissedChecks, ASubmitWhoseOutcomeIsNeverSeenFailsIfItWouldBeRefused) {
  const std::string graph = absl::StrCat(
      "runtime.engine = 'pooled'\ndata.three.x.shape = [3]\ngraphs.three = '''",
      ModelSource("g (float[N] x) => (y) <int64[1] s = {3}> { y = Reshape (x, s) }"), "'''");
  for (const std::string_view ending : {"{ do = 'drop', future = 'f' }", "{ do = 'exit' }"}) {
    const auto steps = [&](int size) {
      return absl::StrCat("{ do = 'compile', graph = 'three', as = 's' }, ",
                          "{ do = 'submit', session = 's', as = 'f', inputs.x.shape = [", size,
                          "] }, ", ending);
    };
    ExpectMissed(steps(2), "step 2 (submit): no step of this kind had an effect; it was refused",
                 graph);
    ExpectPass(steps(3), graph);
  }
}

}  // namespace
}  // namespace temper
