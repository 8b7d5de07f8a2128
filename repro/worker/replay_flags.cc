#include "repro/worker/replay_flags.h"

#include <map>

#include "absl/strings/numbers.h"

#include "runtime/base/status.h"

namespace temper {
namespace {

constexpr std::string_view kUsage = R"(usage: temper_replay [OPTION]... CASE...
  --schedules N      after a workload's own schedule, try N others (40, or 4 if it needs a process)
  --only N           run just the Nth schedule; 0 is the case's own
  --trace            print every scheduling event
  --free-running     let threads run in parallel, with no scheduler
  --sweep            make each allocation, thread start, kernel preparation and launch fail in turn
  --known-bugs FILE  pass if a case fails as FILE says; with no case, check FILE itself
  --here             run a case that needs a process of its own in this one
For the temper command:
  --time-limit S, --memory-limit MIB  end with a finding beyond these
  --handovers        print each case's number, and each change of the running thread
  --results DIR      save what each kernel computes; with --evaluate, into one anonymous file
  --evaluate GRAPH   only compute that graph's values, with the reference kernels
  --libraries        only print their versions
  --serve            run each line of standard input, as tab-separated arguments, in a fork
Exit status: 0 passed, 1 a finding, 2 a bad case, 3 a broken set-up, 4 a check that the case asks for
was never made, 77 skipped for something that this host lacks)";

bool SetNumber(ReplayFlags& flags, std::string_view name, std::string_view text) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number < 0 || number > int64_t{1} << 40) return false;
  if (name == "--schedules") {
    flags.schedules = number;
  } else if (name == "--only") {
    flags.only = number;
  } else if (name == "--time-limit") {
    flags.time_limit_s = number;
  } else if (name == "--memory-limit") {
    flags.memory_limit_mib = number;
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> ReplayFlags::ForChild() const {
  std::vector<std::string> flags;
  if (trace) flags.emplace_back("--trace");
  if (handovers) flags.emplace_back("--handovers");
  return flags;
}

absl::StatusOr<ReplayFlags> ParseReplayFlags(std::span<char* const> arguments) {
  ReplayFlags flags;
  const std::map<std::string_view, bool*> switches = {{"--trace", &flags.trace},
                                                      {"--handovers", &flags.handovers},
                                                      {"--free-running", &flags.free_running},
                                                      {"--sweep", &flags.sweep},
                                                      {"--here", &flags.here},
                                                      {"--libraries", &flags.libraries},
                                                      {"--serve", &flags.serve}};
  const std::map<std::string_view, std::string*> texts = {{"--known-bugs", &flags.known_bugs},
                                                          {"--results", &flags.results},
                                                          {"--evaluate", &flags.evaluate}};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (!argument.starts_with("--")) {
      flags.cases.emplace_back(argument);
    } else if (switches.contains(argument)) {
      *switches.at(argument) = true;
    } else {
      ++i;
      if (i == arguments.size()) return Invalid(kUsage);
      if (texts.contains(argument)) {
        *texts.at(argument) = arguments[i];
      } else if (!SetNumber(flags, argument, arguments[i])) {
        return Invalid(kUsage);
      }
    }
  }
  if (flags.cases.empty() && !flags.serve && !flags.libraries && flags.known_bugs.empty())
    return Invalid(kUsage);
  return flags;
}

}  // namespace temper
