#include "sanitizers/seams/scheduler/schedule.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#include "runtime/base/enum_names.h"

namespace temper {

std::string Schedule::ToString() const {
  std::string text = absl::StrCat("{ strategy = \"", EnumName(strategy), "\"");
  if (seed != 0) absl::StrAppend(&text, ", seed = ", seed);
  const auto pair = [](std::string* out, const Switch& s) {
    absl::StrAppend(out, "[", s.point, ", ", s.thread, "]");
  };
  if (!switches.empty())
    absl::StrAppend(&text, ", switches = [", absl::StrJoin(switches, ", ", pair), "]");
  return text + " }";
}

}  // namespace temper
