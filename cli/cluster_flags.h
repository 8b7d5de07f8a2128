#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "adapters/adapters.h"

#include "cli/flags.h"
#include "runtime/cluster/messages.h"

namespace temper {

// The variables by which a server tells the workers that it starts their place.
inline constexpr const char* kWorkerRankVariable = "TEMPER_WORKER_RANK";
inline constexpr const char* kWorkerCountVariable = "TEMPER_WORKER_COUNT";
inline constexpr const char* kServerHostVariable = "TEMPER_SERVER_HOST";
inline constexpr const char* kServerPortVariable = "TEMPER_SERVER_PORT";
inline constexpr const char* kNeighborsVariable = "TEMPER_WORKERS_HERE";
inline constexpr const char* kSecretVariable = "TEMPER_SECRET";

// This process's place in a run across processes.
struct ClusterRole {
  bool is_server() const { return own_workers > 0; }

  ClusterOptions options;
  Endpoint server;
  Credentials credentials;
  // How many workers a server starts, with the ranks from 0 on. 0 for a worker.
  int own_workers = 0;
  int rank = 0;       // That of a worker.
  int neighbors = 1;  // How many workers share this machine's cores.
  bool is_loopback = true;
};

// The flags, and the launchers' variables, that spread `temper train` over processes.
class ClusterFlags {
 public:
  void Declare(Flags& flags);

  // Returns nothing for a run in one process.
  absl::StatusOr<std::optional<ClusterRole>> Role() const;

 private:
  absl::Status AddCredentials(ClusterRole& role) const;

  int64_t workers_ = 0;
  int64_t port_ = 0;
  absl::Duration peer_timeout_ = ClusterOptions().peer_timeout;
  std::string certificate_, key_, secret_file_;
};

}  // namespace temper
