#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/network.h"
#include "runtime/base/threading.h"

namespace temper {

// A network within one process, between numbered clients and one service. All its waits are on the
// thread seam, so under the scheduler a run repeats exactly and takes no real time. Thread-safe.
//
// A request is answered on its caller's thread. One that is repeated, or that outlasts its call,
// gets a thread of its own, and so overtakes or is overtaken by others.
class SimNetwork {
 public:
  // What happens to one call.
  struct Mishap {
    enum class Kind : uint8_t {
      kLostRequest,
      kLostReply,
      kLateRequest,
      kLateReply,
      kRepeatedRequest
    };

    Kind kind;
    std::string path;      // It waits for a call with this path. Empty means any.
    int64_t calls_before;  // How many such calls it lets pass.
    absl::Duration delay;  // Of the late message, or of the copy.
  };

  enum class Link : uint8_t {
    kUp,
    kCut,   // Messages vanish in both directions, so calls time out.
    kDown,  // The client's process is dead. Calls fail at once, and so do those in progress.
  };

  explicit SimNetwork(Threading& threading) : threading_(threading) {}
  // Every channel and listener must be gone. Messages that are still on their way are dropped.
  ~SimNetwork();

  // At most one listener may exist. Once its destruction has begun, replies are lost.
  std::unique_ptr<Listener> Listen(Service& service);
  std::unique_ptr<Channel> Connect(int client);

  void Plan(Mishap mishap);
  void SetLink(int client, Link link);

 private:
  class SimListener;
  class SimChannel;

  absl::StatusOr<Reply> Call(int client, const Request& request, std::string_view body,
                             absl::Duration timeout);
  std::optional<Mishap> TakeMishap(std::string_view path) ABSL_EXCLUSIVE_LOCKS_REQUIRED(*monitor_);
  // Returns nothing if no service listens, or it has gone meanwhile.
  std::optional<Reply> Deliver(const Request& request, std::string_view body);
  void DeliverLater(const Request& request, std::string_view body, absl::Duration time);
  // Waits until `time`, or until the client is down. Returns the client's link.
  Link SleepUntil(int client, absl::Duration time);

  Threading& threading_;
  const std::unique_ptr<Monitor> monitor_ = threading_.NewMonitor();
  Service* service_ ABSL_GUARDED_BY(*monitor_) = nullptr;
  int answering_ ABSL_GUARDED_BY(*monitor_) = 0;
  std::map<int, Link> links_ ABSL_GUARDED_BY(*monitor_);
  std::list<Mishap> mishaps_ ABSL_GUARDED_BY(*monitor_);
  std::vector<std::unique_ptr<Thread>> couriers_ ABSL_GUARDED_BY(*monitor_);
};

}  // namespace temper
