#include "sanitizers/reports/stack_frame.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

#include "sanitizers/reports/source_kind.h"

namespace temper {
namespace {

using Owner = StackFrame::Owner;

Owner OwnerOf(std::string_view path) {
  constexpr std::array kLibraryParts = {
      "/include/", "compiler-rt", "libsanitizer",         "libstdc++",
      "abseil",    "googletest",  "runtime/base/check.cc"};
  const auto has = [&](std::string_view part) { return absl::StrContains(path, part); };
  if (has("/dnnl/") || has("onednn/src/")) return Owner::kVendor;
  const bool is_source = path.ends_with(".cc") || path.ends_with(".cpp") || path.ends_with(".cxx");
  if (!is_source || std::ranges::any_of(kLibraryParts, has)) return Owner::kLibrary;
  return SourceKindOf(path) == SourceKind::kProduct ? Owner::kProduct : Owner::kHarness;
}

// Removes the last word of `text`, and returns it.
std::string_view TakeLastWord(std::string_view& text) {
  const size_t start = text.rfind(' ') + 1;
  const std::string_view word = text.substr(start);
  text = absl::StripTrailingAsciiWhitespace(text.substr(0, start));
  return word;
}

// Removes the source location or the module at the end of `text`, and returns it. It is one word,
// unless it has an absolute path with spaces, as in "/my files/a.cc:3" or "(/my files/a.so+0x1)".
std::string_view TakeLocation(std::string_view& text) {
  const bool is_module = text.ends_with(')');
  const size_t start = text.rfind(is_module ? " (/" : " /");
  if (start == std::string_view::npos) return TakeLastWord(text);
  const std::string_view location = text.substr(start + 1);
  // The offset or the line ends a location, so it must be in the last word.
  const size_t end = location.find(is_module ? "+0x" : ":");
  if (end == std::string_view::npos || location.find(' ', end) != std::string_view::npos ||
      location.starts_with("/ "))
    return TakeLastWord(text);
  text = absl::StripTrailingAsciiWhitespace(text.substr(0, start));
  return location;
}

}  // namespace

std::string UnqualifiedName(std::string_view function) {
  std::string outside;  // The characters outside all brackets.
  int depth = 0;
  for (const char c :
       absl::StrReplaceAll(function, {{"operator()", "lambda"}, {"(anonymous class)", ""}})) {
    if (c == '<' || c == '(' || c == '[') ++depth;
    if (depth == 0) outside += c;
    if (depth > 0 && (c == '>' || c == ')' || c == ']')) --depth;
  }
  std::string_view name = absl::StripAsciiWhitespace(outside);
  name = absl::StripSuffix(absl::StripSuffix(absl::StripSuffix(name, " &&"), " &"), " const");
  return std::string(name.substr(name.find_last_of(": *&") + 1));
}

std::optional<StackFrame> StackFrame::Parse(std::string_view line) {
  const size_t hash = line.find("   #");
  std::string_view rest =
      absl::StripAsciiWhitespace(hash == std::string_view::npos ? line : line.substr(hash));
  const size_t space = rest.find(' ');
  StackFrame frame;
  if (!rest.starts_with('#') || space == std::string_view::npos ||
      !absl::SimpleAtoi(rest.substr(1, space - 1), &frame.number))
    return std::nullopt;
  rest.remove_prefix(space + 1);
  if (rest.starts_with("0x")) {
    rest.remove_prefix(std::min(rest.find(' '), rest.size()));
    rest = absl::StripPrefix(absl::StripAsciiWhitespace(rest), "in ");
  }
  rest = rest.substr(0, rest.find(" (BuildId: "));
  if (rest.ends_with("(<unknown module>)")) {
    frame.owner = Owner::kVendor;
    return frame;
  }
  std::string_view path = TakeLocation(rest);
  const bool in_vendor_module = path.starts_with('(') && absl::StrContains(path, "libdnnl");
  if (path.starts_with('(')) path = TakeLocation(rest);
  path = path.substr(0, path.find(':'));
  frame.function = UnqualifiedName(rest);
  frame.file = path.substr(path.rfind('/') + 1);
  frame.owner = in_vendor_module ? Owner::kVendor : OwnerOf(path);
  return frame;
}

std::string StackFrame::ToString() const { return absl::StrCat(function, " (", file, ")"); }

}  // namespace temper
