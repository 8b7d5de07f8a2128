#include "repro/explore/program_runner.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"

#include "repro/explore/program_file.h"
#include "repro/launch/builds.h"
#include "runtime/base/file.h"

// The bytes of the library, which the build puts into this program. So the command needs no file
// beside it, and the library's path has no space, at which LD_PRELOAD would be split.
// NOLINTBEGIN(modernize-avoid-c-arrays)
extern "C" const char temper_preload_begin[];
extern "C" const char temper_preload_end[];
// NOLINTEND(modernize-avoid-c-arrays)

namespace temper {
namespace {

// The library reports a run that is out of time itself, with stacks, unless it has only one thread.
constexpr absl::Duration kTimeToReport = absl::Seconds(3);
// Switching threads is slow, so a run that still reaches new points has this many times the limit.
constexpr int kLimitsOfAMovingRun = 20;
constexpr int kPollMilliseconds = 100;

std::string PathOfOwnFile(int file) { return absl::StrCat("/proc/", getpid(), "/fd/", file); }

// The user's own value comes last, and so wins.
std::string BeforeOwnValue(const char* variable, std::string_view ours) {
  const char* const own = std::getenv(variable);
  return own != nullptr && *own != '\0' ? absl::StrCat(ours, ":", own) : std::string(ours);
}

}  // namespace

std::filesystem::path SymbolizerPath() {
  const std::filesystem::path beside = ProgramFolder() / "llvm-symbolizer";
  return Exists(beside) ? beside : OwnBuilds() / "asan/bin/llvm-symbolizer";
}

ProgramRunner::ProgramRunner(std::vector<std::string> arguments)
    : arguments_(std::move(arguments)),
      library_file_(memfd_create("temper_preload", MFD_CLOEXEC)),
      record_file_(memfd_create("temper_record", MFD_CLOEXEC)) {}

absl::StatusOr<std::unique_ptr<ProgramRunner>> ProgramRunner::Create(
    std::vector<std::string> arguments) {
  ABSL_ASSIGN_OR_RETURN(arguments[0], FindControllableProgram(arguments[0]));
  std::unique_ptr<ProgramRunner> runner(new ProgramRunner(std::move(arguments)));
  const std::string_view library(temper_preload_begin, temper_preload_end);
  void* record = MAP_FAILED;
  if (write(runner->library_file_, library.data(), library.size()) == std::ssize(library) &&
      ftruncate(runner->record_file_, sizeof(ExploreRecord)) == 0)
    record = mmap(nullptr, sizeof(ExploreRecord), PROT_READ | PROT_WRITE, MAP_SHARED,
                  runner->record_file_, 0);
  if (record == MAP_FAILED)
    return absl::UnavailableError(
        absl::StrCat("cannot make a file in memory: ", std::generic_category().message(errno)));
  runner->record_ = static_cast<ExploreRecord*>(record);
  return runner;
}

ProgramRunner::~ProgramRunner() {
  Restart();
  if (record_ != nullptr) munmap(record_, sizeof(ExploreRecord));
  close(library_file_);
  close(record_file_);
}

void ProgramRunner::Restart() {
  // The program's own children are in the server's group.
  if (server_ != nullptr && record_->result.process_group != 0)
    kill(-record_->result.process_group, SIGKILL);
  server_ = nullptr;
  if (socket_ >= 0) close(std::exchange(socket_, -1));
}

std::map<std::string, std::string> ProgramRunner::Environment() const {
  const std::string symbolizer =
      Exists(SymbolizerPath())
          ? absl::StrCat(":external_symbolizer_path=\"", SymbolizerPath().string(), "\"")
          : "";
  std::map<std::string, std::string> variables;
  for (const auto& [name, ours] : std::map<const char*, std::string>{
           {"LD_PRELOAD", PathOfOwnFile(library_file_)},
           // GCC's ASan wants to be the first library only so that it gets malloc.
           {"ASAN_OPTIONS", "verify_asan_link_order=0" + symbolizer},
           {"TSAN_OPTIONS", "halt_on_error=1:atexit_sleep_ms=0" + symbolizer},
           {"UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1"}})
    variables[name] = BeforeOwnValue(name, ours);
  // All threads share one core, on which OpenMP's idle threads must not spin.
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) variables["OMP_WAIT_POLICY"] = "passive";
  variables[kRecordVariable] = PathOfOwnFile(record_file_);
  return variables;
}

absl::Status ProgramRunner::StartServer() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return absl::UnavailableError("cannot make a socket: " +
                                  std::generic_category().message(errno));
  socket_ = ends[0];
  fcntl(ends[1], F_SETFD, 0);
  Invocation invocation{arguments_, Environment()};
  invocation.environment[kSocketVariable] = absl::StrCat(ends[1]);
  // With fixed addresses, as under gdb, whatever is ordered by its address keeps its order.
  const int persona = personality(0xffffffff);
  personality(persona | ADDR_NO_RANDOMIZE);
  absl::StatusOr<std::unique_ptr<Process>> server = Process::Start(invocation);
  personality(persona);
  close(ends[1]);
  ABSL_ASSIGN_OR_RETURN(server_, std::move(server));
  return absl::OkStatus();
}

absl::Status ProgramRunner::WriteRequest(const ProgramSchedule& program_schedule) {
  const Schedule& schedule = program_schedule.schedule;
  if (std::ssize(schedule.switches) > ExploreRecord::kMaxSwitches)
    return Invalid("a schedule may have at most ", ExploreRecord::kMaxSwitches, " switches");
  std::ranges::copy(schedule.switches, record_->switches.begin());
  record_->request = {schedule.strategy, schedule.seed, std::ssize(schedule.switches),
                      program_schedule.expected_points, program_schedule.max_points};
  record_->result = {};
  return absl::OkStatus();
}

absl::Status ProgramRunner::AwaitEnd(absl::Duration time_limit, ProgramRun& run) {
  const absl::Time start = absl::Now();
  absl::Time moved = start;
  for (int64_t points = 0; absl::Now() - moved < time_limit + kTimeToReport &&
                           absl::Now() - start < kLimitsOfAMovingRun * time_limit;) {
    int raw = 0;
    if (socket_ < 0) {
      run.status = server_->Wait(absl::Milliseconds(kPollMilliseconds));
      // `return -1` gives 255, which no signal does.
      run.was_signaled = run.status > 128 && run.status < 128 + NSIG;
    } else if (pollfd request = {socket_, POLLIN}; poll(&request, 1, kPollMilliseconds) == 1) {
      if (read(socket_, &raw, sizeof(raw)) == sizeof(raw)) {
        run.status = StatusFromWait(raw);
        run.was_signaled = WIFSIGNALED(raw);
      } else {
        close(std::exchange(socket_, -1));  // The server has become the run.
      }
    }
    if (run.status) break;
    if (!goes_on()) {
      Restart();
      return absl::CancelledError("interrupted");
    }
    if (std::exchange(points, record_->result.points) != record_->result.points)
      moved = absl::Now();
  }
  return absl::OkStatus();
}

absl::StatusOr<ProgramRun> ProgramRunner::Run(const ProgramSchedule& schedule,
                                              absl::Duration time_limit, bool describes_switches) {
  ABSL_RETURN_IF_ERROR(WriteRequest(schedule));
  record_->request.time_limit = absl::ToInt64Nanoseconds(time_limit);
  record_->request.describes_switches = describes_switches;
  if (server_ == nullptr) ABSL_RETURN_IF_ERROR(StartServer());
  const absl::Time start = absl::Now();
  send(socket_, "r", 1, MSG_NOSIGNAL);
  ProgramRun run;
  ABSL_RETURN_IF_ERROR(AwaitEnd(time_limit, run));
  run.time = absl::Now() - start;
  run.result = record_->result;
  if (!run.passed() || run.result.process == 0) {
    run.output = server_->errors();
    run.stacks.assign(record_->stacks.data(), run.result.stacks_bytes);
    run.handovers.assign(
        record_->handovers.begin(),
        record_->handovers.begin() + std::min(run.result.handovers, ExploreRecord::kMaxSwitches));
  }
  if (!run.status || socket_ < 0) Restart();
  if (run.result.process != 0) return run;
  return absl::UnavailableError(
      absl::StrCat(arguments_[0], " ended before its threads could be controlled",
                   run.output.empty() ? "" : ":\n", absl::StripAsciiWhitespace(run.output)));
}

bool ProgramRunner::PassesWithoutControl(absl::Duration time_limit) const {
  const absl::StatusOr<ProcessResult> result = RunProcess({arguments_}, time_limit);
  return result.ok() && result->status == 0;
}

absl::Status ProgramRunner::Debug(const ProgramSchedule& schedule) {
  Restart();
  ABSL_RETURN_IF_ERROR(WriteRequest(schedule));
  record_->request.is_debugged = true;
  // gdb and the shell that it starts must not load the library, so `env` sets its two variables.
  Invocation gdb{{"gdb", "-quiet"}, Environment()};
  std::string wrapper = "set exec-wrapper env";
  for (const char* const name : {"LD_PRELOAD", kRecordVariable}) {
    const std::string value = gdb.environment.extract(name).mapped();
    // A shell reads the wrapper, and the user's own LD_PRELOAD may have spaces.
    absl::StrAppend(&wrapper, " ", name, "='", absl::StrReplaceAll(value, {{"'", R"('\'')"}}), "'");
  }
  gdb.environment["LSAN_OPTIONS"] = "detect_leaks=0";  // LSan cannot work under a debugger.
  for (const char* const name : {"ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"})
    gdb.environment[name] += ":abort_on_error=1";
  gdb.environment["GTEST_BREAK_ON_FAILURE"] = "1";
  for (const std::string& command :
       {wrapper, absl::StrCat("handle SIG", StallWatch::kSignal, " nostop noprint pass"),
        std::string("run"), std::string("thread apply all backtrace")})
    gdb.arguments.insert(gdb.arguments.end(), {"-ex", command});
  gdb.arguments.emplace_back("--args");
  gdb.arguments.insert(gdb.arguments.end(), arguments_.begin(), arguments_.end());
  return RunAttached(gdb, /*quiet_output=*/false).status();
}

}  // namespace temper
