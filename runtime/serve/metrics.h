#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "runtime/serve/request_queue.h"

// What a server counts, and its text for Prometheus.
namespace temper {

struct ModelMetrics {
  // The upper ends of the histogram of durations, in seconds.
  static constexpr std::array kBuckets = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                          0.25,  0.5,    1.0,   2.5,  5.0,   10.0};

  void CountRequest(int status, absl::Duration duration);

  std::map<int, int64_t> requests_by_status;
  std::array<int64_t, kBuckets.size()> requests_within = {};
  absl::Duration total_duration;
  int64_t loads = 0;
  RequestQueue::Counts queue;
};

std::string PrometheusText(const std::map<std::string, ModelMetrics>& models,
                           int64_t pending_requests, size_t memory_bytes);

}  // namespace temper
