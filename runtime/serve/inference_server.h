#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "runtime/base/network.h"
#include "runtime/serve/metrics.h"

namespace temper {

struct ServerOptions {
  QueueLimits queue;  // For each model.
  SessionOptions session;
  // The longest time from a request's arrival to its reply. A request may ask for less.
  absl::Duration timeout = absl::Minutes(1);
  size_t max_request_bytes = size_t{64} << 20;
  // Once requests and unsent replies together hold this much, only a small request may take more.
  size_t max_pending_bytes = size_t{256} << 20;
  size_t small_request_bytes = size_t{256} << 10;
  std::string version;  // For the server's metadata.
  // Hears, on any thread, why a model's requests do not share runs. It may be null.
  std::function<void(std::string_view model, std::string_view why)> on_unbatched;
};

// Answers the Open Inference Protocol for any number of models, on any transport. docs/serving.md
// lists the paths. Thread-safe. It must outlive the Listener that brings its requests.
class InferenceServer final : public Service {
 public:
  InferenceServer(std::shared_ptr<Runtime> runtime, ServerOptions options);

  // Adds a model, or replaces the one of that name. Requests that have arrived end on the version
  // that they met. It fails as ServedModel::Create does, and then changes nothing. One thread at a
  // time may call it.
  absl::Status Load(const std::string& name, Graph graph);

  Reply Answer(const Request& request, BodyReader read_body) override;

  // Refuses later inference requests, and waits until those that have arrived are answered.
  void Drain();

 private:
  struct Entry {
    std::shared_ptr<const ServedModel> model;
    std::unique_ptr<RequestQueue> queue;
    ModelMetrics metrics;
  };
  class Admission;

  // `action` is what follows the model's name and version in the path.
  Reply AnswerForModel(const std::string& name, std::string_view action, const Request& request,
                       BodyReader read_body);
  absl::StatusOr<Reply> Infer(const std::string& name, std::shared_ptr<const ServedModel> model,
                              RequestQueue& queue, const Request& request, std::string body,
                              Admission& admission);
  Reply Metrics() const;
  bool IsReady() const;

  const std::shared_ptr<Runtime> runtime_;
  const std::shared_ptr<Threading> threading_;
  const ServerOptions options_;

  const std::unique_ptr<Monitor> monitor_ = threading_->NewMonitor();
  // An entry is never removed, and its queue is never replaced.
  std::map<std::string, Entry, std::less<>> models_ ABSL_GUARDED_BY(*monitor_);
  int64_t pending_requests_ ABSL_GUARDED_BY(*monitor_) = 0;
  size_t pending_bytes_ ABSL_GUARDED_BY(*monitor_) = 0;
  bool is_draining_ ABSL_GUARDED_BY(*monitor_) = false;
};

}  // namespace temper
