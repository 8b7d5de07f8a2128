#include "fuzz/targets/support/input_history.h"

#include "absl/strings/str_split.h"

#include "runtime/base/file.h"

namespace temper {
namespace {

constexpr std::string_view kOlderFile = "older-inputs";
constexpr std::string_view kNewerFile = "newer-inputs";
constexpr char kSeparator = '\0';  // No case file contains this byte.

}  // namespace

std::vector<std::string> InputHistory::Read(const std::filesystem::path& folder) {
  const std::string all =
      ReadFile(folder / kOlderFile).value_or("") + ReadFile(folder / kNewerFile).value_or("");
  return absl::StrSplit(all, kSeparator, absl::SkipEmpty());
}

void InputHistory::Add(std::string_view input) {
  if (count_++ % kMinKept == 0) {
    std::error_code none_yet;
    std::filesystem::rename(folder_ / kNewerFile, folder_ / kOlderFile, none_yet);
    file_ = std::ofstream(folder_ / kNewerFile, std::ios::binary);
  }
  file_ << input << kSeparator << std::flush;
}

}  // namespace temper
