#include "cli/cluster_flags.h"

#include <netdb.h>
#include <netinet/in.h>

#include <cstdlib>
#include <memory>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

#include "repro/launch/process.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"

namespace temper {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr int kUsualPort = 29500;
constexpr size_t kShortestSecret = 16;
constexpr size_t kMaxCredentialBytes = size_t{1} << 20;

std::string VariableText(const char* name) {
  return std::string(absl::NullSafeStringView(std::getenv(name)));  // NOLINT(concurrency-mt-unsafe)
}

absl::StatusOr<int> VariableNumber(const char* name, int min, int max,
                                   std::optional<int> fallback = {}) {
  const std::string text = VariableText(name);
  if (text.empty() && fallback) return *fallback;
  if (int number = 0; absl::SimpleAtoi(text, &number) && number >= min && number <= max)
    return number;
  return Invalid(name, " is '", text, "'; expected ", min, " to ", max);
}

// The names of the variables by which one kind of launcher places its processes.
struct LauncherVariables {
  const char *rank, *workers, *neighbors;
};

absl::StatusOr<ClusterRole> RoleFromVariables(const LauncherVariables& names) {
  ClusterRole role;
  ABSL_ASSIGN_OR_RETURN(role.options.workers, VariableNumber(names.workers, 1, kMaxThreads));
  ABSL_ASSIGN_OR_RETURN(role.rank, VariableNumber(names.rank, 0, role.options.workers - 1));
  if (names.neighbors == nullptr) return role;
  ABSL_ASSIGN_OR_RETURN(role.neighbors, VariableNumber(names.neighbors, 1, kMaxThreads, 1));
  return role;
}

absl::StatusOr<std::string> FirstSlurmHost() {
  if (VariableText("SLURM_STEP_NUM_NODES") == "1") return kLoopback;
  ABSL_ASSIGN_OR_RETURN(const ProcessResult listed,
                        RunProcess({{"/usr/bin/env", "scontrol", "show", "hostnames",
                                     VariableText("SLURM_STEP_NODELIST")}},
                                   absl::Minutes(1)));
  if (listed.status != 0 || listed.output.empty())
    return Invalid("scontrol cannot name the first node; set MASTER_ADDR: ", listed.errors);
  return listed.output.substr(0, listed.output.find('\n'));
}

// Returns the role that Slurm or a launcher such as torchrun has given this process, if any.
absl::StatusOr<std::optional<ClusterRole>> LaunchedRole(int64_t workers) {
  ClusterRole role;
  int port = kUsualPort;
  const std::string tasks = VariableText("SLURM_STEP_NUM_TASKS");
  if (!VariableText("RANK").empty() && !VariableText("WORLD_SIZE").empty() &&
      VariableText("WORLD_SIZE") != "1") {
    ABSL_ASSIGN_OR_RETURN(role, RoleFromVariables({"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"}));
    if (VariableText("MASTER_ADDR").empty())
      return Invalid("RANK and WORLD_SIZE are set, but MASTER_ADDR is not");
  } else if (workers > 0 && !tasks.empty() && tasks != "1") {
    // Slurm gives each task its own cores. Its jobs on one node must not meet on one port.
    ABSL_ASSIGN_OR_RETURN(role,
                          RoleFromVariables({"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", nullptr}));
    ABSL_ASSIGN_OR_RETURN(const int job, VariableNumber("SLURM_JOB_ID", 0, INT32_MAX, 0));
    port = 20000 + job % 9000;
  } else {
    return std::nullopt;
  }
  if (workers > 0 && workers != role.options.workers)
    return Invalid("--workers is ", workers, ", but the launcher has started ",
                   role.options.workers, " processes");
  role.server.host = VariableText("MASTER_ADDR");
  if (role.server.host.empty()) {
    ABSL_ASSIGN_OR_RETURN(role.server.host, FirstSlurmHost());
  }
  ABSL_ASSIGN_OR_RETURN(role.server.port, VariableNumber("MASTER_PORT", 1, UINT16_MAX - 1, port));
  // torchrun listens on MASTER_PORT itself.
  if (!VariableText("TORCHELASTIC_RUN_ID").empty()) ++role.server.port;
  role.own_workers = role.rank == 0 ? 1 : 0;
  return role;
}

// A machine's own name may stand for a loopback address there, and for another elsewhere. So only
// numeric addresses and "localhost" count.
bool IsLoopback(const std::string& host) {
  const addrinfo numeric = {.ai_flags = AI_NUMERICHOST};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &numeric, &found) != 0) return host == "localhost";
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);
  if (address->ai_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(
        &reinterpret_cast<const sockaddr_in6*>(address->ai_addr)->sin6_addr);
  return ntohl(reinterpret_cast<const sockaddr_in*>(address->ai_addr)->sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

}  // namespace

void ClusterFlags::Declare(Flags& flags) {
  flags.Integer(
      "--workers", workers_, 0, kMaxThreads,
      "Processes that share each batch, here or as Slurm's tasks; 0 trains in this process");
  flags.Integer("--port", port_, 0, UINT16_MAX,
                "The parameter server's port, in the place of MASTER_PORT");
  flags.Time("--peer-timeout", peer_timeout_,
             "How long a worker or the server may be gone before the run ends");
  flags.Text("--tls-cert", certificate_,
             "The server's certificate in PEM, which the workers trust");
  flags.Text("--tls-key", key_, "The certificate's private key in PEM; only the server reads it");
  flags.Text("--secret-file", secret_file_,
             "A file with the secret that all processes share; by default TEMPER_SECRET");
}

absl::StatusOr<std::optional<ClusterRole>> ClusterFlags::Role() const {
  std::optional<ClusterRole> role;
  if (!VariableText(kWorkerRankVariable).empty()) {
    ABSL_ASSIGN_OR_RETURN(
        role, RoleFromVariables({kWorkerRankVariable, kWorkerCountVariable, kNeighborsVariable}));
    role->server.host = VariableText(kServerHostVariable);
    ABSL_ASSIGN_OR_RETURN(role->server.port, VariableNumber(kServerPortVariable, 1, UINT16_MAX));
  } else {
    ABSL_ASSIGN_OR_RETURN(role, LaunchedRole(workers_));
  }
  if (!role && workers_ == 0) return role;
  const auto count = static_cast<int>(workers_);
  if (!role)
    role = {.options = {count}, .server = {kLoopback}, .own_workers = count, .neighbors = count};
  if (port_ != 0) role->server.port = static_cast<int>(port_);
  role->options.peer_timeout = peer_timeout_;
  role->is_loopback = IsLoopback(role->server.host);
  ABSL_RETURN_IF_ERROR(AddCredentials(*role));
  return role;
}

absl::Status ClusterFlags::AddCredentials(ClusterRole& role) const {
  auto& [certificate, private_key, secret] = role.credentials;
  secret = VariableText(kSecretVariable);
  if (!secret_file_.empty()) {
    ABSL_ASSIGN_OR_RETURN(secret, ReadFile(secret_file_, kMaxCredentialBytes));
  }
  absl::StripAsciiWhitespace(&secret);
  if (!role.is_loopback && (certificate_.empty() || secret.size() < kShortestSecret))
    return Invalid(
        role.server.host,
        " is no loopback address, so the run needs --tls-cert, --tls-key, and a secret of ",
        kShortestSecret, " or more characters in --secret-file or TEMPER_SECRET");
  // A server that starts all its workers can keep this machine's other users out.
  if (secret.empty() && secret_file_.empty() && role.own_workers == role.options.workers) {
    std::random_device source;
    secret = absl::StrCat(source(), "-", source(), "-", source(), "-", source());
  }
  if (role.is_server() && certificate_.empty() != key_.empty())
    return Invalid("the server needs both --tls-cert and --tls-key");
  if (certificate_.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(certificate, ReadFile(certificate_, kMaxCredentialBytes));
  if (!absl::StrContains(certificate, "-----BEGIN CERTIFICATE-----"))
    return Invalid(certificate_, ": it holds no certificate in PEM");
  if (!role.is_server()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(private_key, ReadFile(key_, kMaxCredentialBytes));
  return absl::OkStatus();
}

}  // namespace temper
