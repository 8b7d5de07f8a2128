#pragma once

#include <memory>
#include <string>

#include "runtime/base/network.h"
#include "runtime/data/table_readers.h"

// The interfaces of the modules that wrap large libraries. The `temper` command loads one when it
// first needs it, so other commands start without those libraries, and a build may lack them. A
// module links nothing of the runtime, and exports one function, which returns its one object.
namespace temper {

inline constexpr const char* kAdapterEntry = "TemperAdapter";

struct Endpoint {
  // Returns "HOST:PORT", with an IPv6 address in brackets.
  std::string ToString() const {
    return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" +
           std::to_string(port);
  }

  std::string host;
  int port = 0;  // To listen on 0 is to take any free port.
};

// In each of these, `service` must outlive the listener, and a host or port that cannot be listened
// on is InvalidArgument.

class HttpAdapter {
 public:
  static constexpr const char* kModule = "temper_http";

  virtual ~HttpAdapter() = default;
  // A request must arrive within `transfer_time`, and so must a reply. Neither may pause for more
  // than 5 seconds. `error_reply` words the errors that HTTP itself finds.
  virtual absl::StatusOr<std::unique_ptr<Listener>> Listen(
      const Endpoint& endpoint, absl::Duration transfer_time, Service& service,
      Reply (*error_reply)(int status, std::string_view message)) const = 0;
};

struct Credentials {
  // In PEM. Without a certificate there is no TLS. Clients trust it, and need no key.
  std::string certificate;
  std::string private_key;
  // A call without the listener's secret is refused before its body is read.
  std::string secret;
};

class GrpcAdapter {
 public:
  static constexpr const char* kModule = "temper_grpc";

  virtual ~GrpcAdapter() = default;
  virtual absl::StatusOr<std::unique_ptr<Listener>> Listen(const Endpoint& endpoint,
                                                           const Credentials& credentials,
                                                           Service& service) const = 0;
  virtual std::unique_ptr<Channel> Connect(const Endpoint& endpoint,
                                           const Credentials& credentials) const = 0;
};

class TablesAdapter : public TableReaders {
 public:
  static constexpr const char* kModule = "temper_tables";
};

}  // namespace temper
