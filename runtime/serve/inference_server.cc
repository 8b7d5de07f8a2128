#include "runtime/serve/inference_server.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "runtime/serve/inference_protocol.h"
#include "runtime/session/inputs.h"
#include "runtime/session/shared_environment.h"

namespace temper {
namespace {

Reply ReplyForFailure(const absl::Status& failure) {
  int status = Reply::kInternalError;
  if (absl::IsInvalidArgument(failure) || absl::IsUnimplemented(failure))
    status = Reply::kBadRequest;
  if (absl::IsDeadlineExceeded(failure)) status = Reply::kDeadlinePassed;
  if (absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure))
    status = Reply::kUnavailable;
  return ErrorReply(status, failure.message());
}

Reply WrongMethod(const Request& request, const char* expected) {
  Reply reply = ErrorReply(Reply::kWrongMethod, absl::StrCat(request.path, " expects ", expected));
  reply.headers["allow"] = expected;
  return reply;
}

// Returns the index among `ports` of each output that the request asks for. If it names none, this
// adds them all to it.
absl::StatusOr<std::vector<size_t>> ChooseOutputs(std::span<const Port> ports,
                                                  InferRequest& request) {
  std::vector<size_t> indices;
  for (const InferRequest::Output& output : request.outputs) {
    const size_t index = std::ranges::find(ports, output.name, &Port::name) - ports.begin();
    if (index == ports.size()) return Invalid("the model has no output '", output.name, "'");
    if (std::ranges::count(indices, index) > 0)
      return Invalid("output '", output.name, "' is asked for twice");
    indices.push_back(index);
  }
  if (!indices.empty()) return indices;
  for (const Port& port : ports) {
    indices.push_back(request.outputs.size());
    request.outputs.push_back({port.name, request.binary_outputs});
  }
  return indices;
}

}  // namespace

// Counts one request, and the bytes that it holds, from its arrival until its reply is sent.
class InferenceServer::Admission {
 public:
  explicit Admission(InferenceServer& server)
      : server_(server), arrival_(server.threading_->Now()) {
    const MonitorLock lock(*server_.monitor_);
    is_admitted_ = !server_.is_draining_;
    server_.pending_requests_ += is_admitted_ ? 1 : 0;
  }
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() {
    if (!is_admitted_) return;
    const MonitorLock lock(*server_.monitor_);
    server_.pending_bytes_ -= bytes_;
    if (--server_.pending_requests_ == 0) server_.monitor_->NotifyAll();
  }

  // Fills `body`, or returns the reply that refuses the request.
  std::optional<Reply> Receive(const Request& request, BodyReader read_body, std::string& body) {
    const size_t limit = server_.options_.max_request_bytes;
    const auto too_large = [&] {
      return ErrorReply(Reply::kTooLarge,
                        absl::StrCat("a request may have ", limit, " bytes at most"));
    };
    if (!is_admitted_) return ErrorReply(Reply::kUnavailable, "the server is shutting down");
    if (size_t size = 0;
        absl::SimpleAtoi(HeaderOf(request.headers, "content-length"), &size) && size > limit)
      return too_large();
    std::optional<Reply> refusal;
    const bool is_whole = read_body([&](std::string_view piece) {
      if (piece.size() > limit - body.size()) {
        refusal = too_large();
      } else if (const absl::Status held = Hold(body.size() + piece.size()); !held.ok()) {
        refusal = ReplyForFailure(held);
      } else {
        body += piece;
      }
      return !refusal;
    });
    if (is_whole || refusal) return refusal;
    return ErrorReply(Reply::kStalled, "the request's body has stalled or broken off");
  }

  // Sets the bytes that this request holds. Bytes count only once they exist, and small requests
  // always pass, so that clients which stall cannot lock the others out.
  absl::Status Hold(size_t bytes) {
    const ServerOptions& options = server_.options_;
    const MonitorLock lock(*server_.monitor_);
    const size_t others = server_.pending_bytes_ - bytes_;
    if (bytes > std::max(bytes_, options.small_request_bytes) &&
        others >= options.max_pending_bytes)
      return absl::UnavailableError("the server is overloaded: too many bytes are waiting");
    server_.pending_bytes_ = others + (bytes_ = bytes);
    return absl::OkStatus();
  }

  absl::Duration arrival() const { return arrival_; }

 private:
  InferenceServer& server_;
  const absl::Duration arrival_;
  bool is_admitted_;
  size_t bytes_ = 0;
};

InferenceServer::InferenceServer(std::shared_ptr<Runtime> runtime, ServerOptions options)
    : runtime_(std::move(runtime)),
      threading_(runtime_->shared_environment()->threading),
      options_(std::move(options)) {}

absl::Status InferenceServer::Load(const std::string& name, Graph graph) {
  const auto on_unbatched = [name, report = options_.on_unbatched](std::string_view why) {
    if (report != nullptr) report(name, why);
  };
  ABSL_ASSIGN_OR_RETURN(
      std::shared_ptr<const ServedModel> model,
      ServedModel::Create(runtime_, std::move(graph), options_.session, on_unbatched));
  {
    const MonitorLock lock(*monitor_);
    if (const auto known = models_.find(name); known != models_.end()) {
      // The old version is freed after the lock is released, or by its last request.
      known->second.model.swap(model);
      ++known->second.metrics.loads;
      return absl::OkStatus();
    }
  }
  ABSL_ASSIGN_OR_RETURN(auto queue, RequestQueue::Create(threading_, options_.queue));
  const MonitorLock lock(*monitor_);
  models_[name] = {std::move(model), std::move(queue), {.loads = 1}};
  return absl::OkStatus();
}

Reply InferenceServer::Answer(const Request& request, BodyReader read_body) {
  std::string_view path = absl::StripSuffix(request.path, "/");
  if (absl::ConsumePrefix(&path, "/v2/models/")) {
    auto [name, action] =
        std::pair<std::string, std::string_view>(absl::StrSplit(path, absl::MaxSplits('/', 1)));
    // A reload keeps the version's number, so that it does not turn away clients that name it.
    if (action == "versions/1") action = "";
    absl::ConsumePrefix(&action, "versions/1/");
    return AnswerForModel(name, action, request, read_body);
  }
  if (path != "/v2" && path != "/v2/health/live" && path != "/v2/health/ready" &&
      path != "/metrics")
    return ErrorReply(Reply::kNotFound, absl::StrCat("there is no path '", request.path, "'"));
  if (request.method != "GET") return WrongMethod(request, "GET");
  if (path == "/v2") return ServerMetadataReply(options_.version);
  if (path == "/metrics") return Metrics();
  return path == "/v2/health/live" ? HealthReply("live", true) : HealthReply("ready", IsReady());
}

Reply InferenceServer::AnswerForModel(const std::string& name, std::string_view action,
                                      const Request& request, BodyReader read_body) {
  std::shared_ptr<const ServedModel> model;
  RequestQueue* queue = nullptr;
  {
    const MonitorLock lock(*monitor_);
    const auto found = models_.find(name);
    if (found == models_.end())
      return ErrorReply(Reply::kNotFound, absl::StrCat("there is no model '", name, "'"));
    model = found->second.model;
    queue = found->second.queue.get();
  }
  if (action == "infer") {
    if (request.method != "POST") return WrongMethod(request, "POST");
    const auto admission = std::make_shared<Admission>(*this);
    std::string body;
    std::optional<Reply> reply = admission->Receive(request, read_body, body);
    if (!reply) {
      absl::StatusOr<Reply> result =
          Infer(name, std::move(model), *queue, request, std::move(body), *admission);
      reply = result.ok() ? *std::move(result) : ReplyForFailure(result.status());
    }
    if (reply->status == Reply::kOk) reply->held = admission;
    const absl::Duration duration = threading_->Now() - admission->arrival();
    const MonitorLock lock(*monitor_);
    models_.at(name).metrics.CountRequest(reply->status, duration);
    return *std::move(reply);
  }
  if (!action.empty() && action != "ready")
    return ErrorReply(Reply::kNotFound, absl::StrCat("model '", name, "' has no '", action, "'"));
  if (request.method != "GET") return WrongMethod(request, "GET");
  if (action == "ready") return HealthReply("ready", IsReady());
  return ModelMetadataReply(name, model->session().inputs(), model->session().outputs());
}

absl::StatusOr<Reply> InferenceServer::Infer(const std::string& name,
                                             std::shared_ptr<const ServedModel> model,
                                             RequestQueue& queue, const Request& request,
                                             std::string body, Admission& admission) {
  // An element in JSON may take two bytes of text, and many more while it is converted.
  constexpr size_t kBytesForEachElement = 40;
  ABSL_RETURN_IF_ERROR(
      admission.Hold(body.size() + kBytesForEachElement * std::ranges::count(body, ',')));
  ABSL_ASSIGN_OR_RETURN(InferRequest infer,
                        DecodeInferRequest(body, HeaderOf(request.headers, kJsonLengthHeader)));
  std::string().swap(body);
  ABSL_RETURN_IF_ERROR(BindInputs(model->session().inputs(), infer.inputs).status());
  ABSL_ASSIGN_OR_RETURN(const std::vector<size_t> indices,
                        ChooseOutputs(model->session().outputs(), infer));
  const absl::Duration deadline = admission.arrival() + std::min(infer.timeout, options_.timeout);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                        queue.Infer(std::move(model), std::move(infer.inputs), deadline));
  std::vector<Tensor> chosen;
  chosen.reserve(indices.size());
  size_t bytes = 0;
  for (const size_t index : indices) bytes += chosen.emplace_back(outputs[index]).bytes().size();
  ABSL_RETURN_IF_ERROR(admission.Hold(bytes));
  ABSL_ASSIGN_OR_RETURN(Reply reply, EncodeInferReply(name, infer, chosen));
  ABSL_RETURN_IF_ERROR(admission.Hold(reply.body.size()));
  return reply;
}

Reply InferenceServer::Metrics() const {
  std::map<std::string, ModelMetrics> all;
  int64_t pending = 0;
  {
    const MonitorLock lock(*monitor_);
    pending = pending_requests_;
    for (const auto& [name, entry] : models_)
      (all[name] = entry.metrics).queue = entry.queue->counts();
  }
  return {.headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
          .body = PrometheusText(all, pending, runtime_->memory_stats().reserved_bytes)};
}

bool InferenceServer::IsReady() const {
  const MonitorLock lock(*monitor_);
  return !is_draining_;
}

void InferenceServer::Drain() {
  const MonitorLock lock(*monitor_);
  is_draining_ = true;
  while (pending_requests_ > 0) monitor_->Wait();
}

}  // namespace temper
