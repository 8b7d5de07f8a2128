#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/network.h"
#include "runtime/train/trainer.h"

// What the workers of a run and their parameter server say to each other. Only workers call, and
// every call may be repeated. Each request has the headers `rank` and `workers`.
//
//   /pull   Waits briefly for work. The reply's `state` is "work", "wait" or "end". Work has the
//           headers `round` and `rows`, and Trainer::Weights as a checkpoint in its body. The end
//           has the run's error in its body, or nothing after a success.
//   /push   Has the work's `round`, and the update in its body.
//   /beat   Says that the worker is alive while it computes.
//   /fail   Has an error in its body, which ends the run.
//   /leave  Says that the worker has heard of the end.
//
// A reply with any other status than 200 has an error in its body, and ends that worker.
namespace temper {

namespace cluster_calls {
inline constexpr const char* kPull = "/pull";
inline constexpr const char* kPush = "/push";
inline constexpr const char* kBeat = "/beat";
inline constexpr const char* kFail = "/fail";
inline constexpr const char* kLeave = "/leave";
}  // namespace cluster_calls

// What a server and its workers must agree on.
struct ClusterOptions {
  int workers = 1;
  // How long a worker may be silent, or the server out of reach, before the other side gives up.
  absl::Duration peer_timeout = absl::Minutes(2);

  // How long a pull waits, and how often a worker beats.
  absl::Duration heartbeat() const { return std::min(peer_timeout / 8, absl::Seconds(1)); }
};

// An update travels as a safetensors file.
absl::StatusOr<std::string> SerializeUpdate(const Update& update);
absl::StatusOr<Update> ParseUpdate(std::string_view bytes);

// Reads a list such as "7,0,3". Each row must be below `examples`.
absl::StatusOr<std::vector<int64_t>> ParseRows(std::string_view text, int64_t examples);

}  // namespace temper
