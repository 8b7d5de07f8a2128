// UBSan's reports, which name a place in the source and may have no stack.
#include <utility>

#include "sanitizers/logs/formats/formats.h"
#include "sanitizers/logs/text.h"

namespace temper::logs {
namespace {

// Returns the name of the check, which is the same for all operands and types.
std::string UbsanCheckIn(std::string_view message) {
  // The name of a type, which is quoted, may hold any of the phrases.
  const std::string_view before_type = Before(message, "'");
  using Entry = std::pair<std::string_view, std::string_view>;
  for (const auto& [phrase, name] : {Entry{"misaligned address", "misaligned address"},
                                     {"null pointer passed", "null argument"},
                                     {"offset", "pointer overflow"},
                                     {"pointer index expression", "pointer overflow"},
                                     {"member call on null", "call on null pointer"},
                                     {"null pointer", "null pointer"},
                                     {"shift", "invalid shift"},
                                     {"out of bounds", "index out of bounds"},
                                     {"outside the range", "float cast overflow"},
                                     {"not a valid value", "invalid value"},
                                     {"negation of", "signed integer overflow"},
                                     {"insufficient space", "object too small"},
                                     {"does not point to an object", "wrong dynamic type"},
                                     {"incorrect function type", "wrong function type"},
                                     {"implicit conversion", "implicit conversion"}}) {
    if (Has(before_type, phrase)) return std::string(name);
  }
  return Masked(Before(message, ":"));
}

}  // namespace

std::optional<Report> BeginUndefinedBehavior(std::string_view text) {
  constexpr std::string_view kMarker = ": runtime error: ";
  const size_t at = FindUnquoted(text, kMarker);
  if (at == kNowhere) return std::nullopt;
  Report report{.stage = Stage::kTool,
                .format = "ubsan",
                .kind = "undefined-behaviour",
                .message = UbsanCheckIn(text.substr(at + kMarker.size()))};
  const std::string_view place = LastWord(text.substr(0, at));
  if (place.starts_with('(') && place.ends_with(')')) {
    report.location.SetModule(place.substr(1, place.size() - 2));
  } else {
    report.location.SetLocation(place);
  }
  // Go and other programs say "runtime error" too, but name no line.
  if (report.location.line == 0 && !report.location.offset && !place.starts_with("<unknown>") &&
      !IsSourceFile(place))
    return std::nullopt;
  if (Has(report.message, "null pointer")) report.signal = "SEGV";
  if (report.message == "division by zero") report.signal = "FPE";
  return report;
}

}  // namespace temper::logs
