// Tests the messages between temper_replay and its parent, and the processes that carry them.
#include "repro/launch/protocol.h"

#include <csignal>

#include "repro/launch/older_builds.h"
#include "repro/launch/replay_client.h"
#include "repro/launch/replay_process.h"
#include "repro/run/case_test.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

TEST(Protocol, KeepsTheCodeAndDetailsOfAnError) {
  const absl::Status sent =
      WithDetails(Unsupported("two\nlines"), {.reason = "why", .node = "y", .op = "Relu"});
  const std::string line = protocol::Encode(protocol::Error::From(sent));
  EXPECT_EQ(std::ranges::count(line, '\n'), 1);
  EXPECT_EQ(protocol::FindLast<protocol::Error>(line).value().ToStatus(), sent);
}

TEST(Protocol, ReadsPastWhatItDoesNotUnderstand) {
  const std::string lines = absl::StrCat(
      "{\"from_the_future\":{}}\n{\"case_started\":{\"index\":\"one\"}}\n{\"trace_hash\":{\"ha\n",
      "{\"schedule_started\":{\"index\":3,\"new\":1}}\n",
      protocol::Encode(protocol::TraceHash{"\xff"}));
  EXPECT_EQ(protocol::Decode(lines).size(), 2);
  EXPECT_EQ(protocol::FindLast<protocol::ScheduleStarted>(lines).value().index, 3);
  EXPECT_EQ(protocol::FindLast<protocol::TraceHash>(lines).value().hash, "\uFFFD");
}

TEST(Protocol, NamesAnUndefinedValueByItsReason) {
  const absl::Status error = absl::InternalError("pass 'p' broke the graph: any words");
  EXPECT_EQ(InternalError(error).signature, "internal-error: pass 'p' broke the graph");
  EXPECT_EQ(InternalError(WithReason(error, reasons::kUndefinedValue)).signature,
            "internal-error: a pass removed a value that is in use");
}

ProcessResult RunShell(const std::string& script, bool sends_messages = false) {
  return RunProcess({{"/bin/bash", "-c", script}, {}, sends_messages}, absl::Minutes(1)).value();
}

TEST(ChildProcess, KeepsAllItsOutputWhenItIsKilled) {
  const ProcessResult result = RunShell(
      "head -c 1000000 /dev/zero; echo error >&2; echo message >&$TEMPER_MESSAGE_FD; kill -9 $$",
      /*sends_messages=*/true);
  EXPECT_EQ(result.status, 128 + SIGKILL);
  EXPECT_EQ(result.output.size(), 1'000'000);
  EXPECT_EQ(result.errors, "error\n");
  EXPECT_EQ(result.messages, "message\n");
  EXPECT_TRUE(WasKilled(VerdictOf(result).value().value()));
}

TEST(ChildProcess, InheritsNoDescriptorOfASibling) {
  const std::string list = "exec ls /proc/self/fd";
  const std::string alone = RunShell(list).output;
  const auto sibling = Process::Start({{"/bin/cat"}, {}, /*sends_messages=*/true}).value();
  EXPECT_EQ(RunShell(list).output, alone);
}

class ReplayMessages : public Cli {
 protected:
  static ProcessResult RunFresh(std::vector<std::string> arguments) {
    return ReplayClient(OwnBuild()).RunFresh(std::move(arguments), {}).value();
  }
};

TEST_F(ReplayMessages, GiveErrorsWithoutTheNameOfTheFile) {
  ReplayClient client(OwnBuild());
  const auto error_of = [&](std::string_view rest) {
    return VerdictOf(client.Run({WriteCaseFile(rest)}, {}).value()).status();
  };
  EXPECT_THAT(error_of("unknown = 1").message(), ::testing::StartsWith("line 5: "));
  const absl::Status skip = error_of("found.isa = 'AVX4096'");
  EXPECT_TRUE(temper::IsSkipped(skip));
  EXPECT_THAT(skip.message(), ::testing::StartsWith("it needs the instruction set"));
  EXPECT_TRUE(IsMissedCheck(error_of(
      "threads = [{ steps = [{ do = 'drop', runtime = 'main' }, { do = 'run', graph = 'g' }] }]")));
}

TEST_F(ReplayMessages, ComeFromEveryKindOfProcess) {
  for (const std::string_view library : {"linked", "loaded", "unloaded"}) {
    const ProcessResult result =
        RunFresh({WriteCaseFile(
                      absl::StrCat("runtime.engine = 'pooled'\nprocess.library = '", library, "'")),
                  "--schedules", "1", "--handovers"});
    EXPECT_EQ(result.status, 0) << result.errors;
    EXPECT_EQ(protocol::FindAll<protocol::TraceHash>(result.messages).size(), 2) << library;
    EXPECT_TRUE(protocol::FindLast<protocol::ThreadSwitched>(result.messages)) << library;
  }
}

TEST_F(ReplayMessages, IncludeTheHashOfARunThatCrashes) {
  const std::string slow = folder_.Write(
      "slow.toml",
      absl::StrCat(
          "format = 1\nruntime = { engine = 'pooled', kernels = 'reference' }\ngraphs.g = '''",
          ModelSource("g (float[1,64,200,200] x, float[64,64,9,9] w) => (y) { y = Conv (x, w) }"),
          "'''"));
  const ProcessResult result =
      ReplayClient(OwnBuild()).Run({slow}, {.time = absl::Seconds(3)}).value();
  EXPECT_EQ(VerdictOf(result).value().value().kind(), "hang");
  EXPECT_THAT(protocol::FindLast<protocol::TraceHash>(result.messages).value().hash,
              ::testing::MatchesRegex("[0-9a-f]{16}"));
}

TEST_F(ReplayMessages, SayWhichFlagIsWrong) {
  EXPECT_THAT(VerdictOf(RunFresh({"case.toml", "--schedules", "many"})), IsInvalid("--schedules"));
  EXPECT_THAT(VerdictOf(RunFresh({"--trace"})), IsInvalid("CASE is required"));
}

// It prints what the temper_replay of release 0.1.0 does. It reads only format 1, and cannot
// read a case with the title 'new'.
constexpr std::string_view kOlderReplay = R"script(#!/bin/bash
answer() {
  echo "instruction set: AVX2" >&2
  grep -qx "format = 1" "$1" || { echo "$1: line 1: format: got 2" >&2; return 2; }
  grep -q "title = .new" "$1" && { echo "$1: line 2: unknown key" >&2; return 2; }
  printf 'schedule 0: { seed = 0 }\ntrace hash: 00aa\nschedule 1: { seed = 1 }\ntrace hash: 00bb\n'
  printf '\nTEMPER FINDING: deadlock\n' >&2
  return 1
}
[ "$1" = --libraries ] && { echo "oneDNN 3"; exit; }
[ "$1" = --serve ] || { answer "$@"; exit; }
while IFS=$'\t' read -r -a words; do
  answer "${words[@]}"
  printf '\nexit status: %d\n' $?
done
)script";

class OlderBuild : public Cli {
 protected:
  OlderBuild() {
    fs::permissions(folder_.Write("old/asan/bin/temper_replay", kOlderReplay),
                    fs::perms::owner_all);
  }
};

TEST_F(OlderBuild, CanReplayACase) {
  const std::vector<std::string> replay = {"replay", WriteCaseFile(""), "--builds",
                                           folder_ / "old"};
  const Json result = TemperJson(replay, 1)["results"][0];
  EXPECT_EQ(result["signature"], "deadlock");
  EXPECT_EQ(result["trace_hashes"], Json::array({"00aa"}));
  EXPECT_THAT(Temper(replay).output, HasSubstr("It failed with schedule = { seed = 1 }"));
}

TEST_F(OlderBuild, CanBeCompared) {
  const Json changes =
      TemperJson({"compare", folder_ / "old/asan", OwnBuilds() / "release", WriteCaseFile("")}, 1);
  EXPECT_EQ(changes["findings"][0]["before"], "deadlock");
  EXPECT_EQ(changes["findings"][0]["after"], "clean");
}

TEST_F(OlderBuild, IsBisectedWithACaseInTheCurrentFormat) {
  const Case c = LoadCase(WriteCaseFile("expect = 'valid'")).value();
  EXPECT_THAT(WriteCaseInFormat1(c), ::testing::StartsWith("format = 1\nvalid = true\nruntime"));
  const fs::path current = folder_.Write("current.toml", WriteCase(c));
  EXPECT_EQ(Temper({"replay", "--bisect", "--builds", folder_ / "old", current}).status, 1);
}

TEST_F(OlderBuild, SkipsACaseThatItCannotRead) {
  const std::string unreadable = WriteCaseFile("title = 'new'");
  EXPECT_EQ(Temper({"replay", "--bisect", "--builds", folder_ / "old", unreadable}).status, 125);
  const auto compared =
      Temper({"compare", folder_ / "old/asan", OwnBuilds() / "release", unreadable});
  EXPECT_EQ(compared.status, 3);
  EXPECT_THAT(compared.errors, HasSubstr("one build cannot read it: line 2: unknown key"));
}

using ExportedTest = Cli;

TEST_F(ExportedTest, PassesFailsOrIsSkippedAsItsCaseIs) {
  const auto run = [&](std::string_view rest) {
    const CaseTestResult result = RunCaseTest(ReadFile(WriteCaseFile(rest)).value());
    return std::tuple(result.passed, result.skipped, result.message);
  };
  EXPECT_EQ(run(""), std::tuple(true, false, ""));
  EXPECT_EQ(run(kFailingSteps), std::tuple(false, false, "mistake-accepted"));
  EXPECT_EQ(run("found.sanitizer = 'tsan'"), std::tuple(false, true, "it was found under TSan"));
  EXPECT_THAT(run("unknown = 1"), ::testing::FieldsAre(false, false, HasSubstr("unknown key")));
}

TEST(OwnCommand, IsTheBareNameOnlyIfPathLeadsToIt) {
  const std::string path = std::getenv("PATH");
  setenv("PATH", "/nowhere", 1);
  const std::string without = OwnCommand();
  setenv("PATH", ProgramFolder().c_str(), 1);
  const std::string with = OwnCommand();
  setenv("PATH", path.c_str(), 1);
  EXPECT_THAT(without, HasSubstr("/"));
  EXPECT_TRUE(fs::equivalent(without, ProgramFolder() / "temper"));
  EXPECT_EQ(with, "temper");
}

}  // namespace
}  // namespace temper
