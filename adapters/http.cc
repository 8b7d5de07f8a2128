// Brings HTTP requests to a Service, with cpp-httplib.

// The library's default of 5 would drop connections in a burst.
#define CPPHTTPLIB_LISTEN_BACKLOG 1024  // NOLINT(cppcoreguidelines-macro-usage)
#include <httplib.h>

#include <chrono>
#include <future>
#include <list>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "adapters/adapters.h"

namespace temper {
namespace {

constexpr size_t kMaxConnections = 1000;
constexpr time_t kLongestPauseSeconds = 5;

// Gives each connection a thread. In the library's own pool, a new connection can wait behind an
// idle or a stalled one. Only the listening thread calls this.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> serve) override {
    connections_.remove_if([](const std::future<void>& connection) {
      return connection.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (connections_.size() >= kMaxConnections) return false;
    try {
      connections_.push_back(std::async(std::launch::async, std::move(serve)));
    } catch (const std::system_error&) {
      return false;
    }
    return true;
  }
  void shutdown() override { connections_.clear(); }

 private:
  std::list<std::future<void>> connections_;
};

// The library limits only each single read and write, so a client that trickles bytes could hold
// its thread, and a shutdown, for ever. This stream limits the time for a whole request, and for a
// reply.
class TimedStream final : public httplib::Stream {
 public:
  TimedStream(socket_t socket, absl::Duration limit)
      : inner_(socket, kLongestPauseSeconds, 0, kLongestPauseSeconds, 0), limit_(limit) {}

  void BeginRequest() {
    read_deadline_ = absl::Now() + limit_;
    write_deadline_ = absl::InfiniteFuture();
    has_stalled_ = false;
  }
  bool has_stalled() const { return has_stalled_; }

  ssize_t read(char* bytes, size_t size) override {
    const absl::Duration left =
        std::min(read_deadline_ - absl::Now(), absl::Seconds(kLongestPauseSeconds));
    const timeval pause = absl::ToTimeval(left);
    inner_.set_read_timeout(pause.tv_sec, pause.tv_usec);
    const ssize_t count = left > absl::ZeroDuration() ? inner_.read(bytes, size) : -1;
    has_stalled_ = has_stalled_ || count <= 0;
    // What was written before, a "100 Continue", was no part of the reply.
    write_deadline_ = absl::InfiniteFuture();
    return count;
  }
  ssize_t write(const char* bytes, size_t size) override {
    const absl::Time now = absl::Now();
    write_deadline_ = std::min(write_deadline_, now + limit_);
    return now <= write_deadline_ ? inner_.write(bytes, size) : -1;
  }

  bool is_readable() const override { return inner_.is_readable(); }
  bool wait_readable() const override { return inner_.wait_readable(); }
  bool wait_writable() const override { return inner_.wait_writable(); }
  void get_remote_ip_and_port(std::string& ip, int& port) const override {
    inner_.get_remote_ip_and_port(ip, port);
  }
  void get_local_ip_and_port(std::string& ip, int& port) const override {
    inner_.get_local_ip_and_port(ip, port);
  }
  socket_t socket() const override { return inner_.socket(); }
  time_t duration() const override { return inner_.duration(); }

 private:
  httplib::detail::SocketStream inner_;
  const absl::Duration limit_;
  absl::Time read_deadline_, write_deadline_;
  bool has_stalled_ = false;
};

// One request and its reply. The library gives its handlers no way to reach the connection.
struct Exchange {
  TimedStream* stream = nullptr;
  // The library announces the end of the connection with every error, but would go on to read what
  // follows a broken request as another.
  bool is_last = false;
  bool awaits_continue = false;  // The client sends its body only after a "100 Continue".
  std::shared_ptr<void> held;
};
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): each connection has a thread.
thread_local Exchange exchange;

// The library would answer "Expect: 100-continue" before the service has seen the request. Holding
// that answer back lets the service refuse a request, such as one that is too large, without its
// body.
void DeferContinue(httplib::Request& request) {
  if (request.method != "POST" || request.get_header_value("Expect") != "100-continue") return;
  request.headers.erase("Expect");
  exchange.awaits_continue = true;
}

// A failure to write shows when the body is read.
void SendDeferredContinue() {
  constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
  if (std::exchange(exchange.awaits_continue, false))
    httplib::detail::write_data(*exchange.stream, kContinue.data(), kContinue.size());
}

class TimedServer final : public httplib::Server {
 public:
  explicit TimedServer(absl::Duration transfer_time) : transfer_time_(transfer_time) {}

 private:
  bool process_and_close_socket(socket_t socket) override {
    TimedStream stream(socket, transfer_time_);
    // A client may have sent its next request already.
    for (bool is_closed = false;
         !is_closed && (stream.is_readable() ||
                        httplib::detail::keep_alive(svr_sock_, socket, kLongestPauseSeconds));) {
      stream.BeginRequest();
      exchange = {.stream = &stream, .is_last = svr_sock_ == INVALID_SOCKET};
      const bool is_answered =
          process_request(stream, "", 0, "", 0, exchange.is_last, is_closed, DeferContinue);
      is_closed = is_closed || !is_answered || exchange.is_last;
      exchange = {};
    }
    httplib::detail::shutdown_socket(socket);
    httplib::detail::close_socket(socket);
    return true;
  }

  const absl::Duration transfer_time_;
};

void WriteReply(Reply reply, httplib::Response& response) {
  exchange.held = std::move(reply.held);
  response.status = reply.status;
  response.body = std::move(reply.body);
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
}

Request RequestOf(const httplib::Request& given) {
  Request request{.method = given.method == "HEAD" ? "GET" : given.method, .path = given.path};
  for (const auto& [name, value] : given.headers)
    request.headers[absl::AsciiStrToLower(name)] = value;
  return request;
}

class HttpListener final : public Listener {
 public:
  HttpListener(absl::Duration transfer_time, Service& service,
               Reply (*error_reply)(int, std::string_view))
      : server_(transfer_time) {
    server_.new_task_queue = [] { return new ThreadPerConnection; };
    server_.set_tcp_nodelay(true);
    server_.set_keep_alive_max_count(INT32_MAX);
    // The service has its own limit, and the time limit bounds what is read only to be dropped.
    server_.set_payload_max_length(SIZE_MAX);
    // The default, SO_REUSEPORT, would let two servers share a port unnoticed.
    server_.set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    });
    // The library would read the body into memory for any other method, and for a path that its
    // pattern does not match.
    server_.set_pre_routing_handler([&service](const httplib::Request& request,
                                               httplib::Response& response) {
      if (request.method == "POST" && request.path.find_first_of("\r\n") == std::string::npos)
        return httplib::Server::HandlerResponse::Unhandled;
      WriteReply(service.Answer(RequestOf(request), [](auto /*take*/) { return true; }), response);
      return httplib::Server::HandlerResponse::Handled;
    });
    server_.Post(".*", [&service, error_reply](const httplib::Request& request,
                                               httplib::Response& response,
                                               const httplib::ContentReader& reader) {
      if (request.is_multipart_form_data() ||
          request.get_header_value("Content-Encoding", "identity") != "identity")
        return WriteReply(error_reply(httplib::UnsupportedMediaType_415,
                                      "the body must be neither a form nor compressed"),
                          response);
      const auto read_body = [&](absl::FunctionRef<bool(std::string_view)> take) {
        SendDeferredContinue();
        return reader([&](const char* bytes, size_t size) { return take({bytes, size}); });
      };
      Reply reply = service.Answer(RequestOf(request), read_body);
      if (reply.status == Reply::kStalled && !exchange.stream->has_stalled())
        reply = error_reply(Reply::kBadRequest, "the body's length or its chunks are malformed");
      // After a success the connection goes on, so the library must get the body, to skip it.
      if (reply.status < Reply::kBadRequest) SendDeferredContinue();
      WriteReply(std::move(reply), response);
    });
    server_.set_error_handler(
        [error_reply](const httplib::Request& /*request*/, httplib::Response& response) {
          exchange.is_last = true;
          if (response.body.empty())
            WriteReply(error_reply(response.status, httplib::status_message(response.status)),
                       response);
        });
  }
  HttpListener(const HttpListener&) = delete;
  HttpListener& operator=(const HttpListener&) = delete;
  ~HttpListener() override { server_.stop(); }

  absl::Status Start(const Endpoint& endpoint) {
    errno = 0;
    port_ = endpoint.port == 0 ? server_.bind_to_any_port(endpoint.host)
            : server_.bind_to_port(endpoint.host, endpoint.port) ? endpoint.port
                                                                 : -1;
    if (port_ < 0)
      return absl::InvalidArgumentError(absl::StrCat(
          "cannot listen on ", endpoint.ToString(), ": ",
          errno != 0 ? std::generic_category().message(errno) : "the host is unknown"));
    thread_ = std::jthread([this] { server_.listen_after_bind(); });
    server_.wait_until_ready();
    return absl::OkStatus();
  }

  int port() const override { return port_; }

 private:
  TimedServer server_;
  int port_ = 0;
  std::jthread thread_;
};

class Http final : public HttpAdapter {
  absl::StatusOr<std::unique_ptr<Listener>> Listen(
      const Endpoint& endpoint, absl::Duration transfer_time, Service& service,
      Reply (*error_reply)(int, std::string_view)) const override {
    auto listener = std::make_unique<HttpListener>(transfer_time, service, error_reply);
    if (absl::Status started = listener->Start(endpoint); !started.ok()) return started;
    return listener;
  }
};

}  // namespace

extern "C" [[gnu::visibility("default")]] const HttpAdapter* TemperAdapter() {
  static const Http adapter;
  return &adapter;
}

}  // namespace temper
