#include "repro/launch/replay_client.h"

#include <csignal>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

#include "repro/launch/older_builds.h"
#include "repro/launch/protocol.h"
#include "repro/launch/replay_process.h"

namespace temper {
namespace {

// The client waits this much beyond a time limit, so that the program's watchdog can report first.
constexpr absl::Duration kReportingGrace = absl::Seconds(10);
// All that a server writes stays in memory until it ends, so it is restarted after this much.
constexpr size_t kMaxKeptBytes = 64 << 20;

void AddLimits(std::vector<std::string>& arguments, const CaseLimits& limits) {
  arguments.insert(arguments.end(),
                   {"--time-limit",
                    absl::StrCat(absl::ToInt64Seconds(absl::Ceil(limits.time, absl::Seconds(1)))),
                    "--memory-limit", absl::StrCat(limits.resident_bytes >> 20)});
}

}  // namespace

absl::Status ReplayClient::StartServer() {
  ABSL_ASSIGN_OR_RETURN(Invocation invocation, build_.Invoke("temper_replay"));
  // The forks run cases with --here, and so need the environment of a case's own process.
  invocation.environment.merge(InvocationFor(Case(), "").environment);
  invocation.arguments.emplace_back("--serve");
  invocation.sends_messages = true;
  ABSL_ASSIGN_OR_RETURN(server_, Process::Start(invocation));
  output_read_ = errors_read_ = messages_read_ = 0;
  return absl::OkStatus();
}

ProcessResult ReplayClient::AwaitAnswer(absl::Time deadline) {
  ProcessResult result;
  for (bool alive = true; alive && !result.status && absl::Now() < deadline;) {
    alive = !server_->Wait(absl::Microseconds(500));
    std::string lines = server_->messages(messages_read_ + result.messages.size());
    lines.resize(lines.rfind('\n') + 1);  // An unfinished line is read again in the next round.
    result.messages += lines;
    result.output += server_->output(output_read_ + result.output.size());
    if (result.messages.empty()) {
      result.status = StatusOfOlderServer(result.output);
    } else if (const auto end = protocol::FindLast<protocol::RequestEnded>(lines)) {
      result.status = end->status;
    }
  }
  result.errors = server_->errors(errors_read_);
  output_read_ += result.output.size();
  errors_read_ += result.errors.size();
  messages_read_ += result.messages.size();
  return result;
}

absl::StatusOr<ProcessResult> ReplayClient::Run(std::vector<std::string> arguments,
                                                const CaseLimits& limits) {
  if (server_ == nullptr || output_read_ + errors_read_ + messages_read_ > kMaxKeptBytes)
    ABSL_RETURN_IF_ERROR(StartServer());
  AddLimits(arguments, limits);
  const bool sent = server_->Send(absl::StrJoin(arguments, "\t") + "\n");
  ProcessResult result =
      AwaitAnswer(sent ? absl::Now() + limits.time + kReportingGrace : absl::InfinitePast());
  const bool server_ended = !sent || server_->Wait(absl::ZeroDuration()).has_value();
  // A fork that was killed may have left the shared symbolizer in the middle of an answer.
  if (server_ended || !result.status || *result.status > 128 + SIGABRT) server_.reset();
  if (server_ended)
    return absl::UnavailableError(
        absl::StrCat("temper_replay --serve of ", build_.sanitizer, " ended: ", result.errors));
  if (result.messages.empty()) result.messages = MessagesOfOlderBuild(arguments, result);
  return result;
}

absl::StatusOr<ProcessResult> ReplayClient::RunFresh(std::vector<std::string> arguments,
                                                     const CaseLimits& limits) const {
  ABSL_ASSIGN_OR_RETURN(Invocation invocation, build_.Invoke("temper_replay"));
  AddLimits(arguments, limits);
  invocation.arguments.insert(invocation.arguments.end(), arguments.begin(), arguments.end());
  return RunReplayProgram(invocation, limits.time + kReportingGrace);
}

}  // namespace temper
