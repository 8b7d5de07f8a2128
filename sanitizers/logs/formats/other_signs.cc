// Signs of a crash in no form that the parser reads. They keep a log from passing as clean.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

#include "sanitizers/logs/formats/formats.h"
#include "sanitizers/logs/text.h"

namespace temper::logs {
namespace {

// Returns the signal in a status such as a shell's 139 or Python's -11. `lower` is in lower case.
std::string_view SignalInExitCode(std::string_view lower) {
  for (const std::string_view phrase :
       {"exit code", "exitcode", "exit status", "exited with code", "exited with status",
        "exited (", "return code", "returncode", "non-zero code", "] error", "(exit"}) {
    std::string_view rest = After(lower, phrase);
    rest.remove_prefix(std::min(rest.find_first_not_of(" :="), rest.size()));
    const bool is_negative = absl::ConsumePrefix(&rest, "-");
    const int code = TakeNumber(rest).value_or(0);
    const std::string_view signal = SignalNumbered(is_negative ? code : code - 128);
    // Programs also fail with small negative codes of their own.
    if (!signal.empty() && (!is_negative || code == 6 || code == 11)) return signal;
  }
  return "";
}

// Returns the signal in a sentence such as "worker killed by SIGSEGV" or "caught signal 11".
std::string_view SignalInSentence(std::string_view text, std::string_view lower) {
  for (const std::string_view phrase : {"Segmentation fault", "Segmentation Fault", "Bus error",
                                        "Illegal instruction", "Floating point exception"}) {
    const size_t at = FindUnquoted(text, phrase);
    if (at == kNowhere) continue;
    const std::string_view before = Trim(text.substr(0, at));
    const std::string_view after = text.substr(at + phrase.size());
    const bool follows_word =
        at > 1 && text[at - 1] == ' ' && !before.empty() && absl::ascii_isalpha(before.back());
    const bool precedes_word = after.size() > 1 && after[0] == ' ' && absl::ascii_isalpha(after[1]);
    if (!follows_word && !precedes_word) return SignalNamedIn(phrase);
  }
  if (HasAny(text,
             {"SIGSEGV - Segmentation violation", "memory access violation at", "0xc0000005"}))
    return "SEGV";
  if (FindUnquoted(lower, "segmentation fault") != kNowhere &&
      HasAny(lower, {"received", "caught", "killed", "terminated", "died", "exited", "crashed",
                     "signal", "failed with", "encountered", "occurred"}))
    return "SEGV";
  if (!HasAny(lower, {"received", "caught", "killed", "terminated", "died", "exited", "fatal",
                      "crashed", "got sig", "signal: "}))
    return "";
  for (const std::string_view name : {"SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE"}) {
    if (FindUnquoted(text, name) != kNowhere) return SignalNamedIn(name);
  }
  std::string_view number = absl::StripPrefix(After(lower, "signal"), ":");
  return SignalNumbered(TakeNumber(number).value_or(0));
}

bool IsOtherCrash(std::string_view text) {
  if (StartsWithAny(text, {"panic: ", "LLVM ERROR: ", "UNREACHABLE executed", "Stack dump:",
                           "# A fatal error has been detected", "Exception Type: ", "ASAN:SIG",
                           "ASAN:DEADLYSIGNAL", "valgrind: the 'impossible'", "ubsan: "}))
    return true;
  for (const std::string_view phrase : {"core dumped",
                                        "dumped core",
                                        "Sanitizer:DEADLYSIGNAL",
                                        "Sanitizer CHECK failed",
                                        "Sanitizer has encountered a fatal",
                                        "Sanitizer: nested bug",
                                        "panicked at ",
                                        "Scudo ERROR: ",
                                        "*** glibc detected ***",
                                        "*** Error in `",
                                        "malloc: Heap corruption",
                                        "malloc: Incorrect checksum",
                                        "internal compiler error: ",
                                        "device-side assert triggered",
                                        "illegal memory access was encountered",
                                        "核心已转储",
                                        "Speicherzugriffsfehler",
                                        "Erreur de segmentation",
                                        "general protection fault ip:",
                                        "trap invalid opcode ip:",
                                        "trap divide error ip:"}) {
    if (FindUnquoted(text, phrase) != kNowhere) return true;
  }
  return (Has(text, "FATAL: ") && Has(text, "Sanitizer")) ||
         (text.starts_with("ThreadSanitizer: reported ") && !Has(text, " 0 "));
}

// Whether the line is about a test that passed, an expected crash or a handler. A line with an exit
// code is about no handler, though its command may be "make install".
bool OnlyMentionsACrash(std::string_view text, std::string_view lower, bool has_exit_code) {
  return StartsWithAny(lower, {"ok ", "pass ", "pass\t", "pass:", "passed", "--- pass", "=== run",
                               "✓", "✔"}) ||
         EndsWithAny(lower, {" ok", "passed"}) || Has(text, " PASSED") || Has(lower, "expect") ||
         (!has_exit_code && HasAny(lower, {"install", "regist"}));
}

}  // namespace

std::optional<Report> BeginOtherSign(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  std::string_view signal = SignalInExitCode(lower);
  const bool has_exit_code = !signal.empty();
  if (!has_exit_code) signal = SignalInSentence(text, lower);
  const bool is_killed = text == "Killed" || HasAny(text, {"oom-kill event", "oom_kill event",
                                                           "memory: Killed process"});
  if (signal.empty() && !is_killed && !IsOtherCrash(text)) return std::nullopt;
  if (OnlyMentionsACrash(text, lower, has_exit_code) && !HasAny(lower, {"unexpect", "core dumped"}))
    return std::nullopt;
  Report report = SignalReport(Stage::kHint, has_exit_code ? "exit code" : "sentence", signal);
  if (is_killed) {
    report.kind = "killed";
  } else if (signal.empty()) {
    report.message = Masked(text);
  }
  return report;
}

}  // namespace temper::logs
