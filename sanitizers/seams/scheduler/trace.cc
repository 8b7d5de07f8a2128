#include "sanitizers/seams/scheduler/trace.h"

#include <array>

#include "absl/strings/str_format.h"
#include "magic_enum/magic_enum.hpp"

#include "runtime/base/mix.h"

namespace temper {
namespace {

uint64_t Fold(uint64_t state, uint64_t value) { return Mix(state ^ value, 0); }

}  // namespace

std::string ToString(Site site) { return absl::StrCat(site.file_name(), ":", site.line()); }

std::string TraceEvent::ToString() const {
  constexpr std::array<std::string_view, 13> kVerbs = {"lock monitor",
                                                       "unlock monitor",
                                                       "wait on monitor",
                                                       "wake on monitor",
                                                       "wake spuriously on monitor",
                                                       "time out on monitor",
                                                       "notify monitor",
                                                       "load atomic",
                                                       "add to atomic",
                                                       "spawn thread",
                                                       "start thread",
                                                       "end thread",
                                                       "join thread"};
  static_assert(kVerbs.size() == magic_enum::enum_count<Action>());
  return absl::StrFormat("%6d  %-10s %-30s %s", point, absl::StrCat(role, " ", thread),
                         absl::StrCat(kVerbs[static_cast<size_t>(action)], " ", object),
                         temper::ToString(site));
}

void Trace::Add(const TraceEvent& event) {
  const auto action = static_cast<uint64_t>(event.action);
  hash_ = Fold(hash_, static_cast<uint64_t>(event.object) << 24 |
                          static_cast<uint64_t>(event.thread) << 4 | action);
  if (event.action >= TraceEvent::Action::kSpawn) return;
  if (event.object >= std::ssize(last_uses_)) last_uses_.resize(2 * event.object + 1);
  LastUse& last = last_uses_[event.object];
  const uint32_t place = event.site.line() << 12 | event.site.column() << 4 | action;
  if (last.thread >= 0 && last.thread != event.thread)
    orderings_.push_back(Fold(uint64_t{last.place} << 32, place));
  last = {event.thread, place};
}

std::string HashText(uint64_t hash) { return absl::StrFormat("%016x", hash); }

}  // namespace temper
