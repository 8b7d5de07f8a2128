#include "repro/run/cluster/answer_log.h"

#include <algorithm>

#include "repro/run/scenarios/scenario.h"

namespace temper {

Reply AnswerLog::Answer(const Request& request, BodyReader read_body) {
  Entry* entry = nullptr;
  journal_.UnderLock([&] {
    entry = &entries_.emplace_back(Entry{.headers = request.headers, .before = state_});
    const size_t in_progress = std::ranges::count(entries_, false, &Entry::is_answered);
    for (Entry& other : entries_) {
      if (!other.is_answered)
        other.most_in_progress = std::max(other.most_in_progress, in_progress);
    }
  });
  const std::string_view manner = HeaderOf(request.headers, "body");
  Reply reply = server_.Answer(request, [&](absl::FunctionRef<bool(std::string_view)> take) {
    journal_.UnderLock([&] { entry->is_reading = true; });
    if (!manner.empty()) SleepOn(threading_, kSlowBodyTime);
    const bool is_whole = manner != "stalled" && read_body(take);
    journal_.UnderLock([&] { entry->is_reading = false; });
    return is_whole;
  });
  journal_.UnderLock([&] {
    entry->after = state_;
    entry->reply = {reply.status, reply.headers, reply.body};
    entry->is_answered = true;
  });
  return reply;
}

void AnswerLog::Change(absl::FunctionRef<void(ServerState&)> change) {
  journal_.UnderLock([&] { change(state_); });
}

std::list<AnswerLog::Entry> AnswerLog::entries() const {
  std::list<Entry> copy;
  journal_.UnderLock([&] { copy = entries_; });
  return copy;
}

}  // namespace temper
