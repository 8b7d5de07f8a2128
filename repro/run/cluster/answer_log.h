#pragma once

#include <cstdint>
#include <list>
#include <string>

#include "repro/run/workload/journal.h"
#include "runtime/base/network.h"
#include "runtime/base/threading.h"

namespace temper {

// Stands between the network and a server, and records every answer, also those that never reach
// their client. A request's header "body" may be "slow" or "stalled", and its body then arrives so.
class AnswerLog final : public Service {
 public:
  // How long a slow body takes, and a stalled one until it breaks off.
  static constexpr absl::Duration kSlowBodyTime = absl::Milliseconds(50);

  // What the scenario has done to the server so far.
  struct ServerState {
    int64_t loads_begun = 0;
    int64_t newest_load = 0;  // The number of the latest load that has succeeded, from 1.
    bool is_draining = false;
    bool has_drained = false;
  };

  struct Entry {
    Headers headers;
    ServerState before, after;
    bool is_reading = false;      // Whether its body is arriving.
    size_t most_in_progress = 0;  // Of all requests, while this one was.
    bool is_answered = false;
    Reply reply;
  };

  AnswerLog(Service& server, Journal& journal, Threading& threading)
      : server_(server), journal_(journal), threading_(threading) {}

  Reply Answer(const Request& request, BodyReader read_body) override;

  void Change(absl::FunctionRef<void(ServerState&)> change);
  // Returns a copy of the entries, in the order of their arrival.
  std::list<Entry> entries() const;

 private:
  Service& server_;
  Journal& journal_;
  Threading& threading_;
  // The journal's lock guards these.
  ServerState state_;
  std::list<Entry> entries_;
};

}  // namespace temper
