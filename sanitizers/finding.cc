#include "sanitizers/finding.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace temper {
namespace {

constexpr std::string_view kOwnMarker = "TEMPER FINDING: ";
constexpr size_t kSignatureFrames = 2;

struct Marker {
  std::string_view text;
  std::string_view kind;  // Empty if the words after the marker name it.
};

constexpr std::array kMarkers = {Marker{"ERROR: AddressSanitizer: "},
                                 Marker{"ERROR: ThreadSanitizer: "},
                                 Marker{"WARNING: ThreadSanitizer: "},
                                 Marker{"ERROR: libFuzzer: "},
                                 Marker{"ERROR: LeakSanitizer: ", "memory-leak"},
                                 Marker{": runtime error: ", "undefined-behaviour"},
                                 Marker{": CHECK failed: ", "check-failed"},
                                 Marker{": Assertion '", "assertion-failed"},
                                 Marker{"terminate called", "uncaught-exception"}};

// "heap-buffer-overflow on address 0x1" and "data race (pid=7)" end before what varies.
std::string KindIn(std::string_view words) {
  for (const std::string_view end : {" on ", " (", " after ", ":"})
    words = words.substr(0, words.find(end));
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(words), {{" ", "-"}});
}

// The name of our function in a line such as "#1 0x5 in temper::Session::Run(int) a.cc:3".
std::string OwnFunctionIn(std::string_view line) {
  const std::string frame = absl::StrReplaceAll(line, {{"(anonymous namespace)::", ""}});
  const size_t begin = frame.find(" temper::");
  if (begin == std::string::npos || begin > frame.find_first_of("(<") ||
      absl::StrContains(frame, "CheckFailed"))
    return "";
  const size_t name = begin + std::string_view(" temper::").size();
  return frame.substr(name, frame.find_first_of("(< ", name) - name);
}

// Our top functions in the first stack trace of `report`.
std::vector<std::string> TopFrames(std::string_view report) {
  std::vector<std::string> frames;
  bool in_stack = false;
  for (const std::string_view line : absl::StrSplit(report, '\n')) {
    const bool is_frame = line.starts_with("    #");
    if ((in_stack && !is_frame) || frames.size() == kSignatureFrames) break;
    in_stack = is_frame;
    const std::string function = is_frame ? OwnFunctionIn(line) : "";
    if (!function.empty() && std::ranges::count(frames, function) == 0) frames.push_back(function);
  }
  return frames;
}

}  // namespace

void Print(const Finding& finding) {
  std::fputs(absl::StrCat("\n", kOwnMarker, finding.signature, "\n", finding.details, "\n").c_str(),
             stderr);
}

std::optional<Finding> FindInLog(std::string_view log) {
  for (const std::string_view line : absl::StrSplit(log, '\n')) {
    const std::string_view rest = log.substr(line.data() - log.data());
    if (line.starts_with(kOwnMarker)) {
      return Finding{std::string(line.substr(kOwnMarker.size())),
                     std::string(absl::StripAsciiWhitespace(rest.substr(line.size())))};
    }
    for (const Marker& marker : kMarkers) {
      const size_t at = line.find(marker.text);
      if (at == std::string_view::npos) continue;
      std::string signature = marker.kind.empty() ? KindIn(line.substr(at + marker.text.size()))
                                                  : std::string(marker.kind);
      if (const std::vector<std::string> frames = TopFrames(rest); !frames.empty())
        absl::StrAppend(&signature, ": ", absl::StrJoin(frames, " < "));
      return Finding{signature, std::string(rest)};
    }
  }
  return std::nullopt;
}

}  // namespace temper
