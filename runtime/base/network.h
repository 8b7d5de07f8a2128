#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

// The network seam. A client sends a request through a Channel, and a Service answers it. Timers
// are those of the thread seam. HTTP, gRPC and the harness's simulated network lie below.
//
// A network may lose, delay, repeat and reorder requests, and lose or delay replies. So a call that
// has failed may still have been answered, or be answered later. The adapters include this header
// without linking the runtime, so all that it declares is defined here.
namespace temper {

// The names are in lower case.
using Headers = std::map<std::string, std::string, std::less<>>;

// Returns "" if there is no such header.
inline std::string_view HeaderOf(const Headers& headers, std::string_view name) {
  const auto found = headers.find(name);
  return found != headers.end() ? std::string_view(found->second) : std::string_view();
}

// A request without its body.
struct Request {
  std::string method = "POST";
  std::string path;
  Headers headers;
};

struct Reply {
  // HTTP's status codes, which every transport carries.
  static constexpr int kOk = 200;
  static constexpr int kBadRequest = 400;
  static constexpr int kNotFound = 404;
  static constexpr int kWrongMethod = 405;
  static constexpr int kStalled = 408;
  static constexpr int kTooLarge = 413;
  static constexpr int kInternalError = 500;
  static constexpr int kUnavailable = 503;
  static constexpr int kDeadlinePassed = 504;

  int status = kOk;
  Headers headers;
  std::string body;
  // The transport keeps this until it has sent the reply or given up, and no longer than its
  // Listener.
  std::shared_ptr<void> held;
};

// Passes a request's body to `take`, piece by piece as it arrives. Returns false if `take` did, or
// if the body stalled or broke off. A service calls it at most once.
using BodyReader = absl::FunctionRef<bool(absl::FunctionRef<bool(std::string_view)> take)>;

class Service {
 public:
  virtual ~Service() = default;
  // The transport calls this on threads of its own, for any number of requests at once. It may
  // block.
  virtual Reply Answer(const Request& request, BodyReader read_body) = 0;
};

// Brings requests to a service. The destructor takes no more, and waits for the calls of Answer.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual int port() const = 0;
};

// The way to one service, which need not be listening yet. Thread-safe.
class Channel {
 public:
  virtual ~Channel() = default;
  // Fails with Unavailable if the service cannot be reached, and with DeadlineExceeded after
  // `timeout`. Any other error will not go away if the call is repeated.
  virtual absl::StatusOr<Reply> Call(const Request& request, std::string_view body,
                                     absl::Duration timeout) = 0;
};

}  // namespace temper
