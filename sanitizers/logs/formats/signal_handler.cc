// What the signal handlers of glog, Abseil, Paddle, Open MPI, UCX and others print before their
// stack.

#include "sanitizers/logs/formats/formats.h"
#include "sanitizers/logs/text.h"

namespace temper::logs {
namespace {

// A handler also runs when the process is told to stop, which is no crash.
Report HandledSignal(std::string_view format, std::string_view name) {
  const std::string_view signal = SignalNamedIn(name);
  return SignalReport(signal.empty() ? Stage::kHarmless : Stage::kHandler, format, signal);
}

// Reads "11 (Segmentation fault)". The words that follow, such as "aborting", name no signal.
Report CaughtSignal(std::string_view text) {
  const std::string_view named = SignalNamedIn(Before(text, ")"));
  const std::string_view signal =
      named.empty() ? SignalNumbered(TakeNumber(text).value_or(0)) : named;
  return SignalReport(signal.empty() ? Stage::kHarmless : Stage::kHandler, "ucx", signal);
}

bool IsSignalLine(std::string_view text) {
  return FindUnquoted(text, "*** SIG") != kNowhere && Has(text, " received ");
}

}  // namespace

std::optional<Report> BeginSignalHandler(std::string_view text) {
  if (Has(text, " is detected by the operating system")) return HandledSignal("paddle", text);
  if (Has(text, "Caught signal ") && Has(text, " ("))
    return CaughtSignal(After(text, "Caught signal "));
  if (!Has(text, "*** ")) return std::nullopt;
  if (IsSignalLine(text)) return HandledSignal("glog", text);
  if (FindUnquoted(text, "*** Check failure stack trace") != kNowhere) {
    Report report = SignalReport(Stage::kHandler, "check's stack", "ABRT");
    report.may_repeat = true;
    return report;
  }
  // These two name the signal on a later line.
  if (FindUnquoted(text, "*** Aborted at ") != kNowhere)
    return SignalReport(Stage::kHandler, "glog", "");
  if (Has(text, "*** Process received signal ***")) return SignalReport(Stage::kHandler, "mpi", "");
  if (Has(text, "*** Received signal ")) {
    std::string_view number = After(text, "signal ");
    return SignalReport(Stage::kHandler, "tensorflow",
                        SignalNumbered(TakeNumber(number).value_or(0)));
  }
  return std::nullopt;
}

bool AmendSignalHandler(std::string_view text, Report& report) {
  if (report.format == "paddle") return HasAny(text, {"TimeInfo: ", "SignalInfo: "});
  if (report.format == "mpi" && StartsWithAny(text, {"Signal code", "Failing at", "*** End of"}))
    return true;
  const bool names_signal = (report.format == "glog" && IsSignalLine(text)) ||
                            (report.format == "mpi" && text.starts_with("Signal: "));
  if (!names_signal || report.kind != "crash" || report.stage != Stage::kHandler) return false;
  report.signal = SignalNamedIn(text);
  report.kind = report.signal;
  if (report.signal.empty()) report.stage = Stage::kHarmless;
  return true;
}

}  // namespace temper::logs
