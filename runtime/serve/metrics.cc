#include "runtime/serve/metrics.h"

#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace temper {

void ModelMetrics::CountRequest(int status, absl::Duration duration) {
  ++requests_by_status[status];
  total_duration += duration;
  for (size_t i = 0; i < kBuckets.size(); ++i)
    requests_within[i] += duration <= absl::Seconds(kBuckets[i]) ? 1 : 0;
}

std::string PrometheusText(const std::map<std::string, ModelMetrics>& models,
                           int64_t pending_requests, size_t memory_bytes) {
  std::string text;
  // `add` appends the samples of one model, and gets the start of their labels: `{model="NAME"`.
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help,
                          absl::FunctionRef<void(const std::string&, const ModelMetrics&)> add) {
    absl::StrAppend(&text, "# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
    for (const auto& [model, metrics] : models) {
      const std::string label =
          absl::StrReplaceAll(model, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
      add(absl::StrCat("{model=\"", label, "\""), metrics);
    }
  };
  const auto number = [&](std::string_view name, std::string_view type, std::string_view help,
                          int64_t (*get)(const ModelMetrics&)) {
    family(name, type, help, [&](const std::string& labels, const ModelMetrics& metrics) {
      absl::StrAppend(&text, name, labels, "} ", get(metrics), "\n");
    });
  };

  constexpr std::string_view kRequests = "temper_requests_total";
  family(kRequests, "counter", "Inference requests, by the status of their reply.",
         [&](const std::string& labels, const ModelMetrics& metrics) {
           for (const auto& [status, count] : metrics.requests_by_status)
             absl::StrAppend(&text, kRequests, labels, ",code=\"", status, "\"} ", count, "\n");
         });
  constexpr std::string_view kDuration = "temper_request_duration_seconds";
  family(kDuration, "histogram", "The time from a request's arrival to its reply.",
         [&](const std::string& labels, const ModelMetrics& metrics) {
           int64_t all = 0;
           for (const auto& [status, count] : metrics.requests_by_status) all += count;
           for (size_t i = 0; const double bound : ModelMetrics::kBuckets) {
             absl::StrAppend(&text, kDuration, "_bucket", labels, ",le=\"", bound, "\"} ",
                             metrics.requests_within[i++], "\n");
           }
           absl::StrAppend(&text, kDuration, "_bucket", labels, ",le=\"+Inf\"} ", all, "\n");
           absl::StrAppendFormat(&text, "%s_sum%s} %.6f\n", kDuration, labels,
                                 absl::ToDoubleSeconds(metrics.total_duration));
           absl::StrAppend(&text, kDuration, "_count", labels, "} ", all, "\n");
         });
  number("temper_runs_total", "counter", "Runs for one request, and batches that succeeded.",
         [](const ModelMetrics& metrics) { return metrics.queue.runs; });
  number("temper_batched_requests_total", "counter", "Requests that shared a run with others.",
         [](const ModelMetrics& metrics) { return metrics.queue.batched_requests; });
  number("temper_waiting_requests", "gauge", "Requests that wait for a run.",
         [](const ModelMetrics& metrics) { return metrics.queue.waiting; });
  number("temper_model_loads_total", "counter", "Times that the model was loaded or reloaded.",
         [](const ModelMetrics& metrics) { return metrics.loads; });
  const auto gauge = [&](std::string_view name, std::string_view help, auto value) {
    absl::StrAppend(&text, "# HELP ", name, " ", help, "\n# TYPE ", name, " gauge\n", name, " ",
                    value, "\n");
  };
  gauge("temper_pending_requests", "Requests that were accepted, and have no reply yet.",
        pending_requests);
  gauge("temper_memory_bytes", "The memory that the runtime holds on the host.", memory_bytes);
  return text;
}

}  // namespace temper
