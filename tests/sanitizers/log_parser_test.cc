#include "sanitizers/logs/log_parser.h"

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "repro/launch/builds.h"
#include "runtime/base/file.h"
#include "sanitizers/logs/crash_groups.h"
#include "sanitizers/logs/function_name.h"
#include "sanitizers/logs/text.h"
#include "sanitizers/reports/report_parser.h"
#include "tests/support/helpers.h"

namespace temper::logs {
namespace {

using ::testing::ElementsAre;

std::filesystem::path LogFixtures() { return OwnRepro().parent_path() / "tests/fixtures/logs"; }

// The text of each fixture, by its path in the folder.
std::map<std::string, std::string> ReadLogFixtures() {
  std::map<std::string, std::string> logs;
  for (const auto& file : std::filesystem::recursive_directory_iterator(LogFixtures())) {
    if (file.path().extension() == ".log")
      logs[file.path().lexically_relative(LogFixtures())] = ReadFile(file.path()).value();
  }
  TEMPER_CHECK(!logs.empty());
  return logs;
}

std::vector<CrashGroup> GroupsIn(std::string_view log) {
  CrashGroups groups;
  LogParser parser([&](Crash crash) { groups.Add(0, std::move(crash)); });
  int64_t number = 0;
  for (const std::string_view line : absl::StrSplit(log, '\n')) parser.AddLine(line, ++number);
  parser.Finish();
  return groups.Finish();
}

std::set<std::string> SignaturesIn(std::string_view log) {
  std::set<std::string> signatures;
  for (const CrashGroup& group : GroupsIn(log)) signatures.insert(group.signature);
  return signatures;
}

TEST(LogParser, GivesOneGroupForEachBugOfEachFixture) {
  std::string found;
  for (const auto& [name, log] : ReadLogFixtures()) {
    const std::vector<CrashGroup> groups = GroupsIn(log);
    EXPECT_THAT(name, ::testing::EndsWith(absl::StrCat(".", groups.size(), ".log")));
    absl::StrAppend(&found, name, "\n");
    for (const CrashGroup& group : groups) {
      absl::StrAppend(&found, "  ", group.count, " x ", group.signature, "\n");
      for (const std::string& test : group.tests) absl::StrAppend(&found, "    in ", test, "\n");
    }
  }
  EXPECT_EQ(found, ReadFile(LogFixtures() / "groups.txt").value());
}

TEST(LogParser, IgnoresWhatStandsAroundTheLines) {
  for (const auto& [name, log] : ReadLogFixtures()) {
    const std::set<std::string> expected = SignaturesIn(log);
    for (const std::string_view between :
         {"\njob\tstep\t2030-01-31T12:00:00.1Z ", "\n2030-01-31 12:00:00,123 - main - INFO - ",
          "\nJan 31 12:00:00 host app[12]: ", "\n77: [rank0]: ", "\nweb-1  | ", "\n#9 1.25 ",
          "\n\n>     ", "\033[0m\r\n\033[31m", "\n\033_bk;t=1\a",
          "\n\033(B\033]8;;file:///a\033\\"}) {
      EXPECT_EQ(SignaturesIn(absl::StrReplaceAll("\n" + log, {{"\n", between}})), expected)
          << name << " with " << between;
    }
  }
}

TEST(LogParser, SeparatesJobsThatTakeTurns) {
  const std::map<std::string, std::string> fixtures = ReadLogFixtures();
  std::vector<std::vector<std::string>> jobs;
  size_t longest = 0;
  for (const char* name : {"real/gcc_asan.8.log", "real/gdb.5.log", "real/valgrind.6.log",
                           "real/pytest.2.log", "written/glog.5.log", "real/exceptions.4.log"}) {
    jobs.push_back(absl::StrSplit(fixtures.at(name), '\n'));
    longest = std::max(longest, jobs.back().size());
  }
  std::string mixed;
  std::string in_order;
  for (size_t turn = 0; turn < longest * jobs.size(); ++turn) {
    const auto add = [&](size_t job, size_t line, std::string& log) {
      if (line < jobs[job].size()) absl::StrAppend(&log, "[job", job, "] ", jobs[job][line], "\n");
    };
    add(turn % jobs.size(), turn / jobs.size(), mixed);
    add(turn / longest, turn % longest, in_order);
  }
  EXPECT_GT(SignaturesIn(in_order).size(), 20);
  EXPECT_EQ(SignaturesIn(mixed), SignaturesIn(in_order));
}

TEST(LogParser, FollowsAReportWhoseLinesAreNumbered) {
  EXPECT_THAT(SignaturesIn("7: ==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n"
                           "8:     #0 0x1 in F a.c:1\n9:     #1 0x2 in G a.c:2\n"
                           "10: SUMMARY: AddressSanitizer: SEGV a.c:1 in F\n"),
              ElementsAre("SEGV: F (a.c) < G (a.c)"));
}

TEST(LogParser, KeepsTheSignaturesOfTempersOwnReports) {
  const std::string stack =
      "    #0 0x1 in temper::Tensor::dims() const runtime/tensor/tensor.h:5:1\n"
      "    #1 0x2 in temper::Frame::Bind(int) runtime/plan/frame.cc:9:3\n";
  const std::string abort = "==1==ERROR: AddressSanitizer: ABRT on unknown address 0x1\n" + stack;
  for (const std::string& log :
       {abort, "runtime/plan/frame.cc:9: CHECK failed: size > 0\n" + abort,
        std::string("runtime/plan/frame.cc:9: CHECK failed: size > 0\nAborted\n"),
        "terminate called after throwing an instance of 'int'\n" + abort,
        "TEMPER FINDING: wrong-value: Relu (mine)\na wrong value\n" + abort + "Aborted\n",
        "TEMPER FINDING: ABRT: Elsewhere (plan.cc)\n" + abort,
        "TEMPER FINDING: memory-fault: Relu (mine)\n4 bytes past the end of x\n" + abort,
        "a.cc:1:2: runtime error: division by zero\n" + stack,
        "==1==ERROR: LeakSanitizer: detected memory leaks\nDirect leak of 1 allocated from:\n" +
            stack})
    EXPECT_THAT(SignaturesIn(log), ElementsAre(FindInLog(log).value().signature)) << log;
}

TEST(LogParser, DoesNotLetAnExpectedDeathExplainARealOne) {
  const std::string passed =
      "[ RUN      ] ADeathTest.B\nF0101 00:00:00.1 1 a.cc:1] Check failed: x\n"
      "[       OK ] ADeathTest.B (1 ms)\n";
  EXPECT_THAT(SignaturesIn(passed), ElementsAre());
  EXPECT_THAT(SignaturesIn(passed + "Process completed with exit code 134.\n"),
              ElementsAre("ABRT"));
  EXPECT_THAT(SignaturesIn("1/1 Test #1: all ...Subprocess aborted***Exception:  0.1 sec\n" +
                           passed + "[ RUN      ] A.C\n"),
              ElementsAre("ABRT: A.C"));
}

TEST(LogParser, FindsACrashWhateverItsCommandIsCalled) {
  for (const char* line : {"make: *** [Makefile:9: install] Error 139",
                           "The command 'pip install a' returned a non-zero code: 139",
                           "registry_1 exited with code 139", "password_test exited with code 139"})
    EXPECT_THAT(SignaturesIn(line), ElementsAre("SEGV")) << line;
  EXPECT_THAT(SignaturesIn("PASS: exit code 139 is reported"), ElementsAre());
}

TEST(LogParser, FindsTheKernelsTraps) {
  EXPECT_EQ(SignaturesIn("traps: a[7] trap invalid opcode ip:4011 sp:7ff0 error:0").size(), 1);
}

TEST(LogParser, TakesNoCaughtRequestToStopForACrash) {
  EXPECT_THAT(SignaturesIn("Caught signal 15 (Terminated), aborting"), ElementsAre());
  EXPECT_THAT(SignaturesIn("Caught signal 11 (code 1), aborting"), ElementsAre("SEGV"));
}

TEST(LogParser, TakesNoLaunchersOwnAbortForTheSignal) {
  for (const char* end : {"15, aborting", "SIGTERM, aborting", "9; job aborted"})
    EXPECT_THAT(SignaturesIn(absl::StrCat("rank 0 terminated by signal ", end)), ElementsAre());
  EXPECT_THAT(SignaturesIn("rank 0 terminated by signal 11, aborting"), ElementsAre("SEGV"));
  EXPECT_THAT(SignaturesIn("rank 0 terminated by signal 6, aborting"), ElementsAre("ABRT"));
}

TEST(LogParser, NamesUbsansCheckWhateverTheTypeIsCalled) {
  EXPECT_THAT(SignaturesIn("a.c:1:2: runtime error: index 9 out of bounds for type 'offset_t[8]'"),
              ElementsAre("undefined-behaviour: index out of bounds in a.c:1"));
}

TEST(LogParser, NamesTheFramesOfALibraryThatIsCalledLikeGlibcs) {
  EXPECT_THAT(SignaturesIn("==1==ERROR: AddressSanitizer: SEGV on unknown address 0x0\n"
                           "    #0 0x1 in dlib::Crop (/lib/libdlib.so+0x1)\n"),
              ElementsAre("SEGV: dlib::Crop"));
}

TEST(LogParser, NamesTheCommandsOfAGroup) {
  EXPECT_THAT(GroupsIn(ReadLogFixtures().at("real/gcc_asan.8.log"))[0].commands,
              ElementsAre("./gcc_asan read 1", "./gcc_asan read 2"));
}

TEST(CrashGroups, JoinAReportWithoutAStackOnlyToAnUnambiguousGroup) {
  const auto with_stack = [](std::string_view function) {
    return absl::StrCat("+ gdb a\nfree(): invalid size\nProgram received signal SIGABRT\n#0  ",
                        function, " (x=1) at a.c:1\n");
  };
  const std::string bare = "+ ./a\nfree(): invalid size\n";
  EXPECT_THAT(SignaturesIn(bare + with_stack("F")),
              ElementsAre("heap-corruption: free(): invalid size in F (a.c)"));
  EXPECT_EQ(SignaturesIn(bare + with_stack("F") + with_stack("G")).size(), 3);
}

TEST(CrashGroups, CountEveryCrashBeyondTheirLimits) {
  CrashGroups groups;
  for (size_t i = 0; i < CrashGroups::kMaxGroups + 200; ++i) groups.Add(0, {absl::StrCat(i)});
  const std::vector<CrashGroup> all = groups.Finish();
  EXPECT_EQ(all.size(), CrashGroups::kMaxGroups + 1);
  EXPECT_EQ(all[0].signature, CrashGroups::kOverflow);
  EXPECT_EQ(all[0].count, 200);
  EXPECT_EQ(all[0].places.size(), CrashGroups::kMaxPlaces);
}

TEST(PlainFunctionName, IsTheSameForEveryTool) {
  for (const char* printed : {"a::B<int>::F(int) const",
                              "std::vector<int> const& a::B<c::D<1> >::F<T>(int) [clone .cold]",
                              "a::(anonymous namespace)::B::F[abi:cxx11] (this=0x1, s=\") >\")",
                              "a::B::F.isra.0", "_ZNK1a1BISt6vectorIiSaIiEELi4EE1FB5cxx11Ei"})
    EXPECT_EQ(PlainFunctionName(printed), "a::B::F") << printed;
  EXPECT_EQ(PlainFunctionName("bool a::operator<(A, A)"), "a::operator<");
  EXPECT_EQ(PlainFunctionName("a::F() const::{lambda(int)#1}::operator()(int) const"),
            "a::F::operator()");
}

TEST(Masked, HidesWhatVariesBetweenRuns) {
  EXPECT_EQ(Masked("can't read 'x' of [2, -1, 3] at 0x7f00 from /tmp/a7/m.onnx in src/io.cc:12"),
            "can't read '*' of [N] at N from PATH in io.cc");
}

}  // namespace
}  // namespace temper::logs
