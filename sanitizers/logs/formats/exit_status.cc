// The lines in which a shell, make, a test runner, a launcher or the kernel says that a signal
// ended a process.
#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

#include "sanitizers/logs/formats/formats.h"
#include "sanitizers/logs/text.h"

namespace temper::logs {
namespace {

Report StatusOf(std::string_view format, std::string_view signal, Running running = {}) {
  Report report = SignalReport(Stage::kStatus, format, signal);
  report.running = std::move(running);
  return report;
}

// `before` and `after` surround the signal's description.
bool IsShellLine(std::string_view before, std::string_view after, bool is_lowercase) {
  // In a sentence, such as a commit's title, words stand on both sides.
  if (Trim(after).starts_with("(core dumped)"))
    return after.ends_with("dumped)") || before.empty() || !absl::ascii_isalpha(before.back());
  if (!after.empty() && !after.starts_with("  ") && !IsNumber(Between(after, ": ", " ")) &&
      !(after.starts_with(' ') && Has(before, " line ")))
    return false;
  if (before.empty()) return !is_lowercase;
  const bool ends_with_process = IsNumber(LastWord(before));
  return IsAny(before, {"zsh:", "+", "-"}) ||
         (ends_with_process &&
          (Has(before, ": line ") || !Has(absl::StripPrefix(before, "+ "), " ")));
}

// "run.sh: line 3: 123 Segmentation fault (core dumped) ./program", or any part of that.
std::optional<Report> ShellStatusIn(std::string_view text) {
  for (const std::string_view phrase :
       {"Segmentation fault", "Aborted", "Abort trap", "Bus error", "Illegal instruction",
        "Floating point exception", "Trace/breakpoint trap", "Trace/BPT trap", "segmentation fault",
        "abort", "bus error", "illegal hardware instruction", "floating point exception",
        "IOT instruction"}) {
    const size_t at = FindUnquoted(text, phrase);
    if (at == kNowhere) continue;
    std::string_view after = text.substr(at + phrase.size());
    if (!IsShellLine(Trim(text.substr(0, at)), after, absl::ascii_islower(phrase[0]))) continue;
    if (absl::ConsumePrefix(&after, ":")) TakeNumber(after);
    after = Trim(absl::StripPrefix(Trim(after), "(core dumped)"));
    const bool is_command = after.size() > 1 && !StartsWithAny(after, {"$", "\"$", ")"});
    return StatusOf("shell", SignalNamedIn(phrase), {.command = Clipped(is_command ? after : "")});
  }
  return std::nullopt;
}

// "test_add ... Segmentation fault", from a runner that prints each name before it runs the test.
std::optional<Report> NamedStatusIn(std::string_view text) {
  const std::string_view name = BeforeAny(text, {" ", ":", "..."});
  if (!HasAny(name, {"test", "Test"})) return std::nullopt;
  text.remove_prefix(std::min(text.find_first_not_of(" :.", name.size()), text.size()));
  const std::string_view rest = Before(text, " (core dumped)");
  if (!IsAny(rest, {"Segmentation fault", "Bus error", "Illegal instruction",
                    "Floating point exception"}) &&
      text != "Aborted (core dumped)")
    return std::nullopt;
  return StatusOf("shell", SignalNamedIn(rest), {.test = Clipped(name)});
}

// The runners name the test, and print its output before or after this line.
std::optional<Report> TestStatusIn(std::string_view text) {
  std::string_view name;
  std::string_view reason;
  if (Has(text, "Test ") && Has(text, "***Exception")) {
    name = BeforeAny(After(After(text, "#"), ": "), {" ..", "..", "***"});
    reason = After(After(text, "#"), name);
  } else if (IsNumber(Before(text, " - ")) && Has(text, " (")) {
    name = After(text.substr(0, text.rfind(" (")), " - ");
    reason = Before(text.substr(text.rfind(" (") + 2), ")");
    if (!IsAny(reason, {"SEGFAULT", "ILLEGAL", "NUMERICAL", "OTHER_FAULT", "Subprocess aborted",
                        "Child aborted", "Bus error", "SIGTRAP"}))
      return std::nullopt;
  } else if (text.starts_with("FAIL: //") || text.starts_with("FAIL: @")) {
    name = Between(text, " ", " ");
    reason = Before(After(text.substr(6), " "), "(see ");
    if (SignalNamedIn(reason).empty()) return std::nullopt;
  } else if (Has(text, " crashed while running '") && text.ends_with('\'')) {
    name = absl::StripSuffix(After(text, " running '"), "'");
    return StatusOf("test runner", "", {.test = Clipped(name)});
  } else {
    return std::nullopt;
  }
  return StatusOf("test runner", SignalNamedIn(reason), {.job = Clipped(name)});
}

std::optional<Report> MakeStatusIn(std::string_view text) {
  const std::string_view signal =
      Has(text, ": *** [") ? SignalNamedIn(After(After(text, "*** ["), "] ")) : "";
  if (signal.empty()) return std::nullopt;
  const std::string_view target = LastWord(Between(text, "*** [", "]"));
  return StatusOf("make", signal, {.command = Clipped(absl::StrCat("make ", target))});
}

// Slurm, MPI, Python's subprocess and others, which may print a line for each of many processes.
std::optional<Report> LauncherStatusIn(std::string_view text) {
  std::string_view reason = text.starts_with("srun: error: ") ? After(text, " task") : "";
  for (const std::string_view phrase :
       {"exited on signal ", "died with <Signals.", "terminated by signal ", "killed by signal",
        "EXIT STRING: ", "Terminated with signal ", "terminated with signal "}) {
    if (FindUnquoted(text, phrase) != kNowhere) reason = After(text, phrase);
  }
  if (reason.empty()) return std::nullopt;
  // In "15, aborting" and "15; job aborted", the words say what the launcher does next.
  std::string_view signal = SignalNamedIn(BeforeAny(reason, {"aborting", "Aborting"}));
  const int number = text.starts_with("srun") ? 0 : TakeNumber(reason).value_or(0);
  if (signal.empty() || (signal == "ABRT" && number > 0 && number < 128))
    signal = SignalNumbered(number);
  if (signal.empty()) return std::nullopt;
  Report report = StatusOf("launcher", signal);
  report.may_repeat = true;
  return report;
}

// "program[123]: segfault at 0 ip 00007f00 sp 00007ff0 error 4 in libx.so[7f00+1000]"
std::optional<Report> KernelStatusIn(std::string_view text) {
  if (!Has(text, "segfault at ") || !Has(text, " ip ")) return std::nullopt;
  const std::string_view program = LastWord(Before(Before(text, "segfault at "), "["));
  Report report = StatusOf("kernel", "SEGV", {.command = Clipped(program)});
  const std::string address = absl::StrCat("0x", Between(text, " ip ", " "));
  std::string_view digits = address;
  report.location.SetModule(Between(After(text, " error "), " in ", "["));
  report.location.address = TakeHex(digits).value_or(0);
  return report;
}

}  // namespace

std::optional<Report> BeginExitStatus(std::string_view text) {
  for (const auto read : {TestStatusIn, MakeStatusIn, LauncherStatusIn, KernelStatusIn,
                          NamedStatusIn, ShellStatusIn}) {
    if (std::optional<Report> report = read(text)) return report;
  }
  return std::nullopt;
}

}  // namespace temper::logs
