#include "repro/launch/case_server.h"

#include <csignal>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

#include "repro/launch/child_process.h"
#include "repro/worker/replay_server.h"

namespace temper {
namespace {

// For the program's own watchdog to speak first.
constexpr absl::Duration kReportingGrace = absl::Seconds(10);
// All output stays in memory until the server ends.
constexpr size_t kMaxKeptBytes = 64 << 20;

void AddLimits(std::vector<std::string>& arguments, const CaseLimits& limits) {
  arguments.insert(arguments.end(),
                   {"--time-limit",
                    absl::StrCat(absl::ToInt64Seconds(absl::Ceil(limits.time, absl::Seconds(1)))),
                    "--memory-limit", absl::StrCat(limits.resident_bytes >> 20)});
}

}  // namespace

absl::Status CaseServer::Start() {
  ABSL_ASSIGN_OR_RETURN(Invocation invocation, build_.Invoke("temper_replay"));
  invocation.environment.merge(InvocationFor(Case(), "").environment);
  invocation.arguments.emplace_back("--serve");
  ABSL_ASSIGN_OR_RETURN(process_, Process::Start(invocation));
  output_read_ = errors_read_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<ProcessResult> CaseServer::Run(std::vector<std::string> arguments,
                                              const CaseLimits& limits) {
  if (process_ == nullptr || output_read_ + errors_read_ > kMaxKeptBytes)
    ABSL_RETURN_IF_ERROR(Start());
  AddLimits(arguments, limits);
  bool alive = process_->Send(absl::StrJoin(arguments, "\t") + "\n");
  const absl::Time deadline = absl::Now() + limits.time + kReportingGrace;
  ProcessResult result;
  while (alive && !result.status && absl::Now() < deadline) {
    alive = !process_->Wait(absl::Microseconds(500));
    result.output += process_->output(output_read_ + result.output.size());
    if (!result.output.ends_with('\n')) continue;
    const size_t last_line = result.output.rfind('\n', result.output.size() - 2);
    std::string_view rest =
        std::string_view(result.output).substr(std::min(last_line, result.output.size()));
    if (int status = 0; absl::ConsumePrefix(&rest, kStatusLine) && absl::SimpleAtoi(rest, &status))
      result.status = status;
  }
  result.errors = process_->errors(errors_read_);
  output_read_ += result.output.size();
  errors_read_ += result.errors.size();
  // A fork that was killed may have left the symbolizer in the middle of an answer.
  if (!result.status || *result.status > 128 + SIGABRT) process_.reset();
  if (!alive)
    return absl::UnavailableError(
        absl::StrCat("temper_replay --serve of ", build_.sanitizer, " ended: ", result.errors));
  return result;
}

absl::StatusOr<ProcessResult> CaseServer::RunFresh(std::vector<std::string> arguments,
                                                   const CaseLimits& limits) const {
  ABSL_ASSIGN_OR_RETURN(Invocation invocation, build_.Invoke("temper_replay"));
  AddLimits(arguments, limits);
  invocation.arguments.insert(invocation.arguments.end(), arguments.begin(), arguments.end());
  return RunProcess(invocation, limits.time + kReportingGrace);
}

}  // namespace temper
