#include "sanitizers/reports/report_parser.h"

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

#include "repro/launch/builds.h"
#include "repro/worker/probes.h"
#include "sanitizers/logs/log_parser.h"
#include "sanitizers/reports/stack_frame.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// What the sanitizer build says of the probe's deliberate bug.
std::string ReportOf(const Probe& probe) {
  Invocation invocation = Build{std::string(probe.sanitizer)}.Invoke("temper_probe").value();
  invocation.arguments.insert(invocation.arguments.end(), {std::string(probe.name), "faulty"});
  const char* const variable = probe.sanitizer == "tsan" ? "TSAN_OPTIONS" : "ASAN_OPTIONS";
  invocation.environment[variable] = "color=always";
  return RunProcess(invocation, absl::Minutes(1)).value().errors;
}

std::string SignatureIn(std::string_view log) { return FindInLog(log).value().signature; }

TEST(FindInLog, ReadsOurBuildsReportsAmongOtherLines) {
  for (const Probe& probe : Probes()) {
    const std::string report = ReportOf(probe);
    const std::string signature = SignatureIn(report);
    EXPECT_THAT(signature, ::testing::StartsWith(probe.signature));
    EXPECT_THAT(signature, ::testing::Not(::testing::ContainsRegex("0x|:[0-9]")));
    // Another thread prints meanwhile, and the code has moved down in its files.
    const std::string noisy = absl::StrReplaceAll(
        report, {{".cc:", ".cc:1"}, {"\n    #", "\r\n\033[32mstill waiting for #3\033[0m\n    #"}});
    EXPECT_EQ(SignatureIn(noisy), signature) << noisy;
  }
}

TEST(FindInLog, TakesOnlyARuntimeErrorWithAPlaceForUndefinedBehavior) {
  for (const char* place : {"a.cc:1:2", "a.cc", "(/bin/a+0x1)", "<unknown>"})
    EXPECT_EQ(SignatureIn(absl::StrCat(place, ": runtime error: x")), "undefined-behaviour");
  for (const char* words : {"panic", "12:00:01 worker 3"})
    EXPECT_FALSE(FindInLog(absl::StrCat(words, ": runtime error: queue closed")).has_value());
}

TEST(FindInLog, KeepsTheStackOfAReportThatBeginsOnAnUnfinishedLine) {
  EXPECT_EQ(SignatureIn("[worker] a.cc:1:2: runtime error: division by zero\n"
                        "    #0 0x1 in Divide() a.cc:1:2\n"),
            "undefined-behaviour: Divide (a.cc)");
}

TEST(LogParser, GivesOurBuildsReportsTheSignaturesThatCampaignsDo) {
  for (const Probe& probe : Probes()) {
    const std::string report = ReportOf(probe);
    std::vector<std::string> signatures;
    logs::LogParser parser(
        [&](const logs::Crash& crash) { signatures.push_back(crash.signature); });
    for (const std::string_view line : absl::StrSplit(report, '\n')) parser.AddLine(line, 1);
    parser.Finish();
    ASSERT_FALSE(signatures.empty()) << report;
    EXPECT_EQ(signatures[0], SignatureIn(report)) << report;
  }
}

TEST(Signature, LeavesOutCheckHelpersHeadersAndTheHarness) {
  EXPECT_EQ(SignatureIn(R"(runtime/plan/frame.cc:9: CHECK failed: size > 0
==1==ERROR: AddressSanitizer: ABRT on unknown address 0x1
    #0 0x1 in abort (/lib/libc.so.6+0x2)
    #1 0x1 in temper::CheckFailed(char const*) runtime/base/check.cc:12:3
    #2 0x1 in temper::Tensor::dims() const runtime/tensor/tensor.h:5:1
    #3 0x1 in temper::Recorder::Note() repro/oracles/run_recorder.cc:7:1
    #4 0x1 in absl::Status temper::Frame::Bind<float>(int) const runtime/plan/frame.cc:9:3)"),
            "check-failed: size > 0 in Bind (frame.cc)");
}

TEST(Signature, NamesWhoFreedABlockOrElseWhoMadeASharedOne) {
  const auto freed_through = [](std::string_view header) {
    return SignatureIn(
        absl::StrCat(R"(==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x1
    #0 0x1 in temper::Run() runtime/session/run.cc:1:1
freed by thread T4 here:
    #0 0x1 in reset /usr/include/c++/bits/)",
                     header, R"(:2:1
    #1 0x1 in temper::Session::Close() runtime/session/session.cc:3:1
previously allocated by thread T3 here:
    #0 0x1 in temper::Executable::Compile() runtime/session/executable.cc:4:1)"));
  };
  EXPECT_EQ(freed_through("unique_ptr.h"), "heap-use-after-free: freed by Close (session.cc)");
  EXPECT_EQ(freed_through("shared_ptr_base.h"),
            "heap-use-after-free: made by Compile (executable.cc)");
}

TEST(Signature, NamesBothAccessesOfARaceInEitherOrder) {
  const auto race = [](std::string_view first, std::string_view second) {
    return SignatureIn(absl::StrCat(
        "WARNING: ThreadSanitizer: data race (pid=7)\n  Write of size 4 by thread T1:\n    #0 ",
        first, " (x+0x1)\n\n  Previous read of size 4 by thread T2:\n    #0 ", second,
        " (x+0x2)\n"));
  };
  const std::string_view put = "temper::Cache::Put() runtime/op/cache.cc:1:1";
  const std::string_view get = "temper::Cache::Get() runtime/op/cache.cc:2:1";
  EXPECT_EQ(race(put, get), "data-race: Get (cache.cc) and Put (cache.cc)");
  EXPECT_EQ(race(get, put), race(put, get));
}

}  // namespace
}  // namespace temper
