#include "sanitizers/seams/sim_network.h"

#include <algorithm>
#include <utility>

#include "runtime/base/enum_names.h"
#include "sanitizers/seams/situations.h"

namespace temper {
namespace {

// The number of the link on which messages travel that no caller waits for.
constexpr int kCourierLink = -1;

}  // namespace

class SimNetwork::SimListener final : public Listener {
 public:
  SimListener(SimNetwork& network, Service& service) : network_(network) {
    const MonitorLock lock(*network_.monitor_);
    network_.service_ = &service;
  }
  SimListener(const SimListener&) = delete;
  SimListener& operator=(const SimListener&) = delete;
  ~SimListener() override {
    const MonitorLock lock(*network_.monitor_);
    network_.service_ = nullptr;
    while (network_.answering_ > 0) network_.monitor_->Wait();
  }

  int port() const override { return 0; }

 private:
  SimNetwork& network_;
};

class SimNetwork::SimChannel final : public Channel {
 public:
  SimChannel(SimNetwork& network, int client) : network_(network), client_(client) {}

  absl::StatusOr<Reply> Call(const Request& request, std::string_view body,
                             absl::Duration timeout) override {
    return network_.Call(client_, request, body, timeout);
  }

 private:
  SimNetwork& network_;
  const int client_;
};

SimNetwork::~SimNetwork() {
  SetLink(kCourierLink, Link::kDown);
  std::vector<std::unique_ptr<Thread>> couriers;  // They are joined after the lock is released.
  const MonitorLock lock(*monitor_);
  couriers.swap(couriers_);
}

std::unique_ptr<Listener> SimNetwork::Listen(Service& service) {
  return std::make_unique<SimListener>(*this, service);
}

std::unique_ptr<Channel> SimNetwork::Connect(int client) {
  return std::make_unique<SimChannel>(*this, client);
}

void SimNetwork::Plan(Mishap mishap) {
  const MonitorLock lock(*monitor_);
  mishaps_.push_back(std::move(mishap));
}

void SimNetwork::SetLink(int client, Link link) {
  const MonitorLock lock(*monitor_);
  links_[client] = link;
  monitor_->NotifyAll();
}

std::optional<SimNetwork::Mishap> SimNetwork::TakeMishap(std::string_view path) {
  for (auto next = mishaps_.begin(); next != mishaps_.end(); ++next) {
    if ((!next->path.empty() && next->path != path) || next->calls_before-- > 0) continue;
    Mishap due = std::move(*next);
    mishaps_.erase(next);
    NoteSituation(EnumName(due.kind), due.path);
    return due;
  }
  return std::nullopt;
}

SimNetwork::Link SimNetwork::SleepUntil(int client, absl::Duration time) {
  const MonitorLock lock(*monitor_);
  while (links_[client] != Link::kDown && threading_.Now() < time) monitor_->Wait(time);
  return links_[client];
}

std::optional<Reply> SimNetwork::Deliver(const Request& request, std::string_view body) {
  Service* service = nullptr;
  {
    const MonitorLock lock(*monitor_);
    if (service_ == nullptr) return std::nullopt;
    service = service_;
    ++answering_;
  }
  Reply reply = service->Answer(request, [&](absl::FunctionRef<bool(std::string_view)> take) {
    return take(body.substr(0, body.size() / 2)) && take(body.substr(body.size() / 2));
  });
  reply.held = nullptr;
  const MonitorLock lock(*monitor_);
  --answering_;
  if (service_ != nullptr) return reply;
  monitor_->NotifyAll();
  return std::nullopt;
}

void SimNetwork::DeliverLater(const Request& request, std::string_view body, absl::Duration time) {
  auto carry = [this, request, copy = std::string(body), time] {
    if (SleepUntil(kCourierLink, time) == Link::kUp) Deliver(request, copy);
  };
  std::unique_ptr<Thread> courier = threading_.Spawn("courier", std::move(carry)).value();
  const MonitorLock lock(*monitor_);
  couriers_.push_back(std::move(courier));
}

absl::StatusOr<Reply> SimNetwork::Call(int client, const Request& request, std::string_view body,
                                       absl::Duration timeout) {
  using enum Mishap::Kind;
  const absl::Duration start = threading_.Now(), deadline = start + timeout;
  std::optional<Mishap> mishap;
  Link link = Link::kUp;
  {
    const MonitorLock lock(*monitor_);
    link = links_[client];
    if (link == Link::kUp) mishap = TakeMishap(request.path);
  }
  const auto is = [&](Mishap::Kind kind) { return mishap && mishap->kind == kind; };
  const auto time_out = [&] {
    return SleepUntil(client, deadline) == Link::kDown
               ? absl::UnavailableError("the client is down")
               : absl::DeadlineExceededError("no reply came");
  };
  const absl::Duration delay = mishap ? mishap->delay : absl::ZeroDuration();
  if (link != Link::kUp || is(kLostRequest)) return time_out();
  if (is(kRepeatedRequest) || (is(kLateRequest) && delay >= timeout))
    DeliverLater(request, body, start + delay);
  if (is(kLateRequest) && (delay >= timeout || SleepUntil(client, start + delay) != Link::kUp))
    return time_out();

  std::optional<Reply> reply = Deliver(request, body);
  if (!reply) return absl::UnavailableError("no service listens");
  const absl::Duration arrival = threading_.Now() + (is(kLateReply) ? delay : absl::ZeroDuration());
  if (is(kLostReply) || arrival >= deadline || SleepUntil(client, arrival) != Link::kUp)
    return time_out();
  return *std::move(reply);
}

}  // namespace temper
