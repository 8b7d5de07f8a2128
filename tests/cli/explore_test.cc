// `temper explore`, on the programs of tests/support/programs.

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

class Explore : public Cli {
 protected:
  static std::vector<std::string> KindsOf(const std::string& program) {
    return absl::StrSplit(RunProcess({{program}}, absl::Minutes(1)).value().output, '\n',
                          absl::SkipEmpty());
  }

  // --json must come before the program's arguments.
  Json Report(std::vector<std::string> flags, const std::vector<std::string>& command,
              int status) const {
    flags.insert(flags.begin(), {"explore", "--json"});
    flags.emplace_back("--");
    flags.insert(flags.end(), command.begin(), command.end());
    const ProcessResult result = Temper(flags);
    EXPECT_EQ(result.status, status) << command.back() << "\n" << result.output << result.errors;
    return Json::parse(result.output);
  }

  std::string ErrorOf(const std::vector<std::string>& command, int status) const {
    return Report({"--schedules", "50"}, command, status).value("error", "");
  }

  const std::string flaky_ = fs::path(program_).replace_filename("flaky");
  const std::string primitives_ = fs::path(program_).replace_filename("primitives");
  const std::string schedule_ = folder_ / "failing.toml";
};

TEST_F(Explore, TurnsEachFlakyProgramIntoAShortScheduleThatAlwaysFails) {
  const std::vector<std::string> kinds = KindsOf(flaky_);
  ASSERT_EQ(kinds.size(), 12);
  for (const std::string& kind : kinds) {
    const std::string file = folder_ / (kind + ".toml");
    const Json found = Report({"--schedules", "5000", "--schedule", file}, {flaky_, kind}, 1);
    EXPECT_LE(found["switches"], 3) << kind;
    EXPECT_EQ(found["failed_replays"], found["replays"]) << kind;
    const Json replayed = Report({"--schedule", file}, {flaky_, kind}, 1);
    EXPECT_EQ(replayed["schedules"], 1) << kind;
    EXPECT_EQ(replayed["signature"], found["signature"]) << kind;
  }
}

TEST_F(Explore, ReportsNoFixedTwin) {
  for (const std::string& kind : KindsOf(flaky_))
    EXPECT_GT(Report({"--schedules", "150"}, {flaky_, kind, "fixed"}, 0)["threads"], 1) << kind;
}

TEST_F(Explore, ControlsEachWayToLockAndWait) {
  const std::vector<std::string> kinds = KindsOf(primitives_);
  ASSERT_FALSE(kinds.empty());
  for (const std::string& kind : kinds)
    EXPECT_EQ(Report({"--schedules", "40"}, {primitives_, kind}, 0)["warnings"], Json::array())
        << kind;
}

TEST_F(Explore, AThreadThatWorksUntilAFlagIsSetIsNoHang) {
  EXPECT_EQ(Report({"--schedules", "4"}, {primitives_, "works-until-stopped"}, 0)["threads"], 2);
}

TEST_F(Explore, ADeadlockShowsEachThreadsStackAndTheSwitchesThatLeadToIt) {
  const ProcessResult result =
      Temper({"explore", "--schedule", schedule_, "--", flaky_, "lock-order"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output,
              ::testing::ContainsRegex(
                  "^deadlock: .*thread 0 wants a mutex that thread 1 holds.*flaky.cc:.*"
                  "thread 1 wants a mutex that thread 0 holds.*flaky.cc:.*"
                  "thread 1 runs while thread 0 is in .*flaky.cc:.*--schedule "));
}

TEST_F(Explore, AScheduleFileSurvivesAnEditorAndPassesOnceTheBugIsFixed) {
  Report({"--schedule", schedule_}, {flaky_, "lost-wake-up"}, 1);
  const std::string text = ReadFile(schedule_).value();
  const std::string saved =
      folder_.Write("saved.toml", "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}}));
  Report({"--schedule", saved}, {flaky_, "lost-wake-up"}, 1);
  EXPECT_EQ(Report({"--schedule", schedule_}, {flaky_, "lost-wake-up", "fixed"}, 0)["schedules"],
            1);
  EXPECT_EQ(ReadFile(schedule_).value(), text);
}

TEST_F(Explore, LeavesAFileThatIsNoScheduleAlone) {
  const std::string notes = folder_.Write("notes.txt", "my notes");
  EXPECT_THAT(Report({"--schedule", notes}, {flaky_, "lock-order"}, 2)["error"],
              HasSubstr("notes.txt"));
  EXPECT_EQ(ReadFile(notes).value(), "my notes");
}

TEST_F(Explore, PassesArgumentsOnAsTheyAre) {
  // Any second argument selects the fixed twin.
  for (const char* const argument : {"--json", "--", "[]", ""})
    Report({"--schedules", "100"}, {flaky_, "lock-order", argument}, 0);
}

TEST_F(Explore, SaysWhatItCannotControl) {
  EXPECT_THAT(ErrorOf({folder_ / "absent"}, 2), HasSubstr("does not exist"));
  const std::string script = folder_.Write("test.sh", "#!/bin/sh\n");
  fs::permissions(script, fs::perms::owner_all);
  EXPECT_THAT(ErrorOf({script}, 3), HasSubstr("is a script"));
  EXPECT_THAT(ErrorOf({"true"}, 3), HasSubstr("no threads to control"));
  EXPECT_THAT(ErrorOf({primitives_, "reads-a-stream"}, 3),
              ::testing::ContainsRegex("shows no bug.*thread 0 is blocked where.*ReadsAStream"));
  EXPECT_FALSE(Report({"--schedules", "50"}, {primitives_, "depends-on-chance"}, 0)["repeats"]);
}

TEST_F(Explore, SaysThatAProgramFailsUnderEverySchedule) {
  const Json report = Report({"--schedule", schedule_}, {flaky_, "no-such-kind"}, 1);
  EXPECT_EQ(report["signature"], "uncaught-exception: std::out_of_range");
  EXPECT_THAT(report["warnings"][0], HasSubstr("failed under each"));
}

TEST_F(Explore, TheEnginesOwnTestsRaiseNoAlarm) {
  const std::string tests = fs::path(program_).replace_filename("temper_tests");
  EXPECT_GT(Report({"--schedules", "20"}, {tests, "--gtest_filter=*Engine*"}, 0)["threads"], 10);
  EXPECT_THAT(ErrorOf({tests, "--gtest_filter=Scheduler.Repeats*"}, 3),
              HasSubstr("Temper's scheduler"));
}

TEST_F(Explore, KeepsTheUsersPreloadedLibrariesUnderTheDebugger) {
  Report({"--schedule", schedule_}, {flaky_, "lock-order"}, 1);
  const fs::path gdb = folder_.Write("bin/gdb", "#!/bin/sh\necho \"$@\"\n");
  fs::permissions(gdb, fs::perms::owner_all);
  const ProcessResult result =
      Temper({"explore", "--debugger", "--schedule", schedule_, "--", flaky_, "lock-order"},
             {{"PATH", gdb.parent_path().string()}, {"LD_PRELOAD", "libm.so.6 libc.so.6"}});
  EXPECT_THAT(result.output + result.errors, HasSubstr(":libm.so.6 libc.so.6' "));
}

}  // namespace
}  // namespace temper
