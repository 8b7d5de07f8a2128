#include "fuzz/campaign/fuzzer_process.h"

#include <algorithm>
#include <csignal>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

#include "repro/launch/binding_targets.h"
#include "sanitizers/reports/report_parser.h"

namespace temper {
namespace {

constexpr absl::Duration kLoadingGrace = absl::Seconds(5);
constexpr absl::Duration kStoppingGrace = absl::Seconds(5);
constexpr absl::Duration kReportingGrace = absl::Minutes(1);
constexpr int kInterruptedStatus = 72;  // libFuzzer exits with this on SIGINT or SIGTERM.

bool IsFromASignal(std::optional<int> status) {
  return status == kInterruptedStatus ||
         std::ranges::any_of(std::array{SIGHUP, SIGINT, SIGKILL, SIGTERM},
                             [&](int signal) { return status == 128 + signal; });
}

}  // namespace

absl::StatusOr<Invocation> InvokeFuzzer(const Build& build, std::string_view target,
                                        CaseLimits limits) {
  absl::StatusOr<Invocation> program = build.Invoke(absl::StrCat("fuzz_", target));
  if (!program.ok() && IsBindingTarget(target))
    return absl::UnavailableError(kHowToBuildBindingTargets);
  ABSL_ASSIGN_OR_RETURN(Invocation invocation, std::move(program));
  const int64_t seconds = absl::ToInt64Seconds(limits.time);
  invocation.arguments.insert(
      invocation.arguments.end(),
      {absl::StrCat("-timeout=", seconds), absl::StrCat("-report_slow_units=", 1000 * seconds),
       absl::StrCat("-rss_limit_mb=", limits.resident_bytes >> 20)});
  return invocation;
}

absl::StatusOr<FuzzerFolder> FuzzerFolder::Create() {
  ABSL_ASSIGN_OR_RETURN(TemporaryFolder root, TemporaryFolder::Create());
  FuzzerFolder folder{std::move(root)};
  std::error_code error;
  for (const std::filesystem::path& path :
       {folder.seeds(), folder.new_inputs(), folder.features()}) {
    if (!std::filesystem::create_directory(path, error))
      return absl::UnavailableError(absl::StrCat(path.string(), ": ", error.message()));
  }
  return folder;
}

absl::StatusOr<std::unique_ptr<FuzzerProcess>> FuzzerProcess::Start(Invocation invocation,
                                                                    const FuzzerFolder& folder,
                                                                    absl::Duration time,
                                                                    absl::Duration case_time,
                                                                    uint32_t seed) {
  // libFuzzer stops once its clock, in whole seconds, is past the limit; 0 would mean never.
  const int64_t seconds =
      std::max<int64_t>(absl::ToInt64Seconds(time - absl::Milliseconds(500)), 1);
  std::unique_ptr<FuzzerProcess> fuzzer(new FuzzerProcess);
  // With -reduce_inputs, a smaller input could replace a seed, which would then seem to have no
  // features and be pruned.
  invocation.arguments.insert(
      invocation.arguments.end(),
      {folder.new_inputs(), folder.seeds(), folder.channel().Argument(),
       absl::StrCat("-max_total_time=", seconds), absl::StrCat("-seed=", seed),
       "-exact_artifact_path=" + folder.failing_input().string(),
       "-features_dir=" + folder.features().string(), "-reduce_inputs=0", "-print_final_stats=1",
       "-print_funcs=0", "-reload=0"});
  ABSL_ASSIGN_OR_RETURN(fuzzer->process_, Process::Start(invocation));
  fuzzer->start_ = absl::Now();
  fuzzer->time_ = absl::Seconds(seconds + 1);
  fuzzer->overdue_ = fuzzer->time_ + 2 * case_time + kReportingGrace;
  return fuzzer;
}

bool FuzzerProcess::Poll() {
  status_ = process_->Wait(absl::Milliseconds(50));
  elapsed_ = absl::Now() - start_;
  log_ += process_->errors(log_.size());
  for (size_t end = 0; (end = log_.find('\n', parsed_bytes_)) != std::string::npos;
       parsed_bytes_ = end + 1) {
    ReadLine(std::string_view(log_).substr(parsed_bytes_, end - parsed_bytes_));
  }
  // libFuzzer ignores its time limit while it loads a corpus.
  if (!loaded_ && elapsed_ > time_ + kLoadingGrace) Stop();
  // Under TSan, libFuzzer can deadlock in its signal handlers, and as it saves a failing input.
  if (elapsed_ > overdue_ || (stopped_ && elapsed_ > *stopped_ + kStoppingGrace))
    process_->Signal(SIGKILL);
  return status_.has_value();
}

// libFuzzer prints lines like "#512 NEW cov: 3021 ft: ..." while it runs, and a final count of
// executions at the end. After a sanitizer's summary line, the process should end promptly.
void FuzzerProcess::ReadLine(std::string_view line) {
  if (line.starts_with("SUMMARY: ")) overdue_ = std::min(overdue_, elapsed_ + kStoppingGrace);
  if (!absl::ConsumePrefix(&line, "#") &&
      !absl::ConsumePrefix(&line, "stat::number_of_executed_units:"))
    return;
  const std::vector<std::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (int64_t count = 0; !words.empty() && absl::SimpleAtoi(words[0], &count)) executions_ = count;
  loaded_ = loaded_ || (words.size() > 1 && words[1] == "INITED");
  if (int64_t count = 0;
      words.size() > 3 && words[2] == "cov:" && absl::SimpleAtoi(words[3], &count))
    edges_ = count;
}

void FuzzerProcess::Stop() {
  if (stopped_) return;
  stopped_ = elapsed_;
  process_->Signal(SIGINT);
}

bool FuzzerProcess::killed() const {
  return !stopped_ && elapsed_ <= overdue_ && IsFromASignal(status_);
}

absl::StatusOr<std::optional<Finding>> FuzzerProcess::Outcome() const {
  std::optional<Finding> finding = FindInLog(log_);
  if (finding || status_ == 0 || killed() || (stopped_ && IsFromASignal(status_))) return finding;
  if (elapsed_ > overdue_)
    return Finding{"timeout", "the fuzzer stopped answering, and was killed"};
  // The cause and the innermost frames are at the start of this report.
  if (const size_t stuck = log_.rfind("A thread is blocked where"); stuck != std::string::npos)
    return absl::UnavailableError(log_.substr(stuck));
  constexpr size_t kShownBytes = 2000;
  return absl::UnavailableError(
      absl::StrCat("a fuzzer ended with status ", status_.value_or(-1), " and no report:\n",
                   log_.substr(log_.size() - std::min(log_.size(), kShownBytes))));
}

}  // namespace temper
