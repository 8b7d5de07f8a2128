#include "repro/case/pool_call.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace temper {
namespace {

constexpr auto kPoolVerbs = std::to_array<std::string_view>(
    {"alloc", "free", "trim", "refuse", "drop", "write", "copy", "download"});
static_assert(kPoolVerbs.size() == static_cast<size_t>(PoolCall::Verb::kDownload) + 1);

}  // namespace

absl::StatusOr<PoolCall> PoolCall::Parse(std::string_view text) {
  size_t verb = kPoolVerbs.size();
  std::array<uint64_t, 3> numbers = {};
  bool is_sound = true;
  for (size_t index = 0; const std::string_view word : absl::StrSplit(text, ' ')) {
    if (index++ == 0) {
      verb = std::ranges::find(kPoolVerbs, word) - kPoolVerbs.begin();
    } else {
      is_sound =
          is_sound && index - 2 < numbers.size() && absl::SimpleAtoi(word, &numbers[index - 2]);
    }
  }
  if (!is_sound || verb == kPoolVerbs.size()) {
    return Invalid("the call is '", text, "'; expected one of ", absl::StrJoin(kPoolVerbs, ", "),
                   ", and up to three numbers");
  }
  return PoolCall{static_cast<Verb>(verb), numbers[0], numbers[1], numbers[2]};
}

std::string PoolCall::ToString() const {
  std::string text(kPoolVerbs[static_cast<size_t>(verb)]);
  if (verb != Verb::kTrim && verb != Verb::kDrop) absl::StrAppend(&text, " ", slot);
  if (number != 0 || option != 0) absl::StrAppend(&text, " ", number, " ", option);
  return text;
}

}  // namespace temper
