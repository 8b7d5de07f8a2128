// Fuzzes the Python binding, up to the end of the interpreter and of its process.
//
// The program holds the interpreter and the extension module. A server process, forked before
// libFuzzer starts, imports the package once and then forks a child for each script. The child's
// coverage counters come back through shared memory.
#include <Python.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

#include "fuzz/targets/bindings/python_script.h"
#include "fuzz/targets/bindings/step_target.h"
#include "fuzz/targets/support/campaign_channel.h"
#include "repro/launch/process.h"
#include "runtime/base/check.h"
#include "runtime/base/file.h"
#include "sanitizers/reports/report_parser.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names.
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
extern "C" uint8_t __start___sancov_cntrs[], __stop___sancov_cntrs[];
extern "C" PyObject* PyInit__native();
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace temper {
namespace {

// No step sleeps for long, so a script in which hardly any thread runs for a second is stuck.
// Threads that wait for the GIL or for a signal wake now and then.
constexpr absl::Duration kSampleInterval = absl::Milliseconds(25);
constexpr int kSamplesInAWindow = 40;
constexpr int kMostBusySamplesOfADeadlock = 4;
// This is below the time that a campaign gives an input by default.
constexpr absl::Duration kScriptTimeLimit = absl::Seconds(15);
constexpr size_t kMaxScriptBytes = 1 << 20;
constexpr std::string_view kLockedSkip =
    "fork: the child inherited a lock of ASan's, and was ended";

// The extension module is built into this program, where a package would not look for it.
constexpr std::string_view kImportNative = R"(
import importlib.machinery, importlib.util, sys
sys.path.insert(0, sys.argv.pop())
spec = importlib.machinery.BuiltinImporter.find_spec("temper._native")
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
)";

enum class Stuck : uint8_t { kNo, kDeadlock, kHang };

struct Ending {
  int status;
  Stuck stuck;
};

std::span<uint8_t> OwnCounters() { return {__start___sancov_cntrs, __stop___sancov_cntrs}; }

// The fields of a process's or a thread's status, from its state on. Empty if it has ended.
std::vector<std::string> StatusFields(const std::filesystem::path& folder) {
  std::string line;
  std::getline(std::ifstream(folder / "stat"), line);
  return absl::StrSplit(line.substr(line.rfind(')') + 1), ' ', absl::SkipEmpty());
}

// Returns the ids in a folder of /proc.
std::vector<pid_t> IdsIn(const std::filesystem::path& folder) {
  std::vector<pid_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (pid_t id = 0; absl::SimpleAtoi(entry->path().filename().native(), &id)) ids.push_back(id);
  }
  return ids;
}

// Returns the processes that a script has forked, directly or not, and then its own.
std::vector<pid_t> ProcessesOf(pid_t script) {
  std::vector<pid_t> members = IdsIn("/proc");
  std::erase_if(members, [&](pid_t id) {
    const std::vector<std::string> fields = StatusFields(absl::StrCat("/proc/", id));
    return id == script || fields.size() < 3 || fields[2] != absl::StrCat(script);  // The group.
  });
  members.push_back(script);
  return members;
}

// Whether one of a script's threads is running, or waits for a core or the disk.
bool IsBusy(pid_t script) {
  for (const pid_t process : ProcessesOf(script)) {
    const std::filesystem::path threads = absl::StrCat("/proc/", process, "/task");
    for (const pid_t thread : IdsIn(threads)) {
      const std::vector<std::string> fields = StatusFields(threads / absl::StrCat(thread));
      if (!fields.empty() && (fields[0] == "R" || fields[0] == "D")) return true;
    }
  }
  return false;
}

// Waits for a script's process, and has a main thread print its stack if the script is stuck.
Ending AwaitScript(pid_t script) {
  pollfd process = {.fd = static_cast<int>(syscall(SYS_pidfd_open, script, 0)), .events = POLLIN};
  TEMPER_CHECK(process.fd >= 0);
  const auto ends_within = [&](absl::Duration time) {
    return poll(&process, 1, static_cast<int>(absl::ToInt64Milliseconds(time))) > 0;
  };
  const absl::Time deadline = absl::Now() + kScriptTimeLimit;
  Stuck stuck = Stuck::kNo;
  for (bool ended = ends_within(absl::Seconds(1)); !ended && stuck == Stuck::kNo;) {
    int busy = 0;
    for (int sample = 0; sample < kSamplesInAWindow && !ended; ++sample) {
      busy += IsBusy(script) ? 1 : 0;
      ended = ends_within(kSampleInterval);
    }
    if (!ended && absl::Now() > deadline) stuck = Stuck::kHang;
    if (!ended && busy <= kMostBusySamplesOfADeadlock) stuck = Stuck::kDeadlock;
  }
  if (stuck != Stuck::kNo) {
    // A process that has a child only waits for it.
    const pid_t culprit = ProcessesOf(script).front();
    tgkill(culprit, culprit, SIGABRT);
    ends_within(absl::Seconds(3));
  }
  kill(-script, SIGKILL);
  close(process.fd);
  int raw = 0;
  TEMPER_CHECK(waitpid(script, &raw, 0) == script);
  return {StatusFromWait(raw), stuck};
}

// CPython 3.11 frees the states of daemon threads as it finalizes, and such a thread may then read
// its own while it gives the GIL back. So from then on, the interpreter's raw blocks are kept. They
// hold no Python object, and nothing of Temper's.
void KeepThreadStatesAtFinalization() {
  static PyMemAllocatorEx original;
  PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &original);
  PyMemAllocatorEx keeping = original;
  keeping.free = [](void* context, void* block) {
    if (_Py_IsFinalizing() == 0) original.free(context, block);
  };
  PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &keeping);
}

void StartInterpreter() {
  // The server must have one thread, since it forks.
  setenv("OPENBLAS_NUM_THREADS", "1", /*replace=*/1);
  PyImport_AppendInittab("temper._native", PyInit__native);
  PyPreConfig early;
  PyPreConfig_InitIsolatedConfig(&early);
  // ASan then sees each object, and Python checks that whoever allocates or frees has the GIL.
  early.allocator = PYMEM_ALLOCATOR_MALLOC_DEBUG;
  TEMPER_CHECK(PyStatus_Exception(Py_PreInitialize(&early)) == 0);
  KeepThreadStatesAtFinalization();
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.install_signal_handlers = 1;
  config.write_bytecode = 0;
  std::string program = TEMPER_PYTHON;
  std::string package = TEMPER_PYTHON_SOURCES;
  const std::array<char*, 2> arguments = {program.data(), package.data()};
  TEMPER_CHECK(PyStatus_Exception(PyConfig_SetBytesArgv(&config, 2, arguments.data())) == 0);
  TEMPER_CHECK(PyStatus_Exception(Py_InitializeFromConfig(&config)) == 0);
  PyConfig_Clear(&config);
  // Frozen objects cost the collections of each script nothing.
  const std::string set_up =
      absl::StrCat(kImportNative, PythonStepDefinitions(), "\nwarm_up()\ngc.freeze()\n");
  if (PyRun_SimpleString(set_up.c_str()) != 0) std::_Exit(kExitBrokenSetUp);
}

// What the fuzzer, the server and the scripts share.
struct SharedMemory {
  std::span<uint8_t> counters() {
    return {reinterpret_cast<uint8_t*>(this + 1), OwnCounters().size()};
  }

  std::atomic<int64_t> abandoned_children;
  std::array<char, kMaxScriptBytes> calls;
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): they are set once.
SharedMemory* shared = nullptr;
int script_log = -1;  // It gets a script's standard output and standard error.
int server_socket = -1;
CampaignChannel channel;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

// ASan does not hold the lock of its quarantine across a fork. If another thread had it, the child
// spins at a later free. So a child tries that first, and ends with success if it cannot go on.
void AbandonChildIfAsanIsLocked() {
  constexpr size_t kMoreThanAThreadsQuarantine = 2 << 20;
  // The time is the clock's, since a thread that spins by yielding may get hardly any of a core.
  constexpr itimerspec kSpinning = {.it_value = {.tv_nsec = 500'000'000}};
  std::signal(SIGPROF, [](int) {
    ++shared->abandoned_children;
    _exit(0);
  });
  sigevent event = {.sigev_signo = SIGPROF, .sigev_notify = SIGEV_SIGNAL};
  timer_t timer = nullptr;
  TEMPER_CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
               timer_settime(timer, 0, &kSpinning, nullptr) == 0);
  void* volatile const block = std::malloc(kMoreThanAThreadsQuarantine);
  std::free(block);
  timer_delete(timer);
}

[[noreturn]] void RunScript() {
  PyOS_AfterFork_Child();
  setpgid(0, 0);
  close(server_socket);
  dup2(script_log, STDOUT_FILENO);
  dup2(script_log, STDERR_FILENO);
  pthread_atfork(nullptr, nullptr, AbandonChildIfAsanIsLocked);
  std::ranges::fill(OwnCounters(), 0);
  std::atexit([] { std::ranges::copy(OwnCounters(), shared->counters().begin()); });
  const bool succeeded = PyRun_SimpleString(shared->calls.data()) == 0;
  std::exit(Py_FinalizeEx() == 0 && succeeded ? 0 : 1);
}

[[noreturn]] void ServeScripts() {
  // No process outlives the fuzzer, and a signal to the fuzzer's group is for it alone.
  const auto end_with_parent = [] { prctl(PR_SET_PDEATHSIG, SIGKILL); };
  end_with_parent();
  pthread_atfork(nullptr, nullptr, end_with_parent);
  setpgid(0, 0);
  StartInterpreter();
  for (char request = 0; read(server_socket, &request, 1) == 1;) {
    PyOS_BeforeFork();
    const pid_t script = fork();
    if (script == 0) RunScript();
    PyOS_AfterFork_Parent();
    TEMPER_CHECK(script > 0);
    const Ending ending = AwaitScript(script);
    if (write(server_socket, &ending, sizeof ending) != sizeof ending) break;
  }
  std::_Exit(0);
}

void StartServer() {
  void* const memory = mmap(nullptr, sizeof(SharedMemory) + OwnCounters().size(),
                            PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  script_log = memfd_create("log", 0);
  std::array<int, 2> sockets = {};
  TEMPER_CHECK(memory != MAP_FAILED && fcntl(script_log, F_SETFL, O_APPEND) == 0 &&
               socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) == 0);
  shared = new (memory) SharedMemory();
  const pid_t server = fork();
  TEMPER_CHECK(server >= 0);
  server_socket = sockets[server == 0 ? 1 : 0];
  close(sockets[server == 0 ? 0 : 1]);
  if (server == 0) ServeScripts();
}

// Has the server run the calls, and takes their coverage for our own.
Ending RunOnServer(std::string_view calls) {
  TEMPER_CHECK(calls.size() < kMaxScriptBytes && ftruncate(script_log, 0) == 0);
  *std::ranges::copy(calls, shared->calls.begin()).out = '\0';
  std::ranges::fill(shared->counters(), 0);
  Ending ending = {};
  if (send(server_socket, "", 1, MSG_NOSIGNAL) != 1 ||
      TEMP_FAILURE_RETRY(read(server_socket, &ending, sizeof ending)) != sizeof ending)
    std::_Exit(Conclude(absl::UnavailableError("the process with the interpreter has ended")));
  std::ranges::copy(shared->counters(), OwnCounters().begin());
  return ending;
}

std::optional<Finding> FindingOf(Ending ending, const std::string& log) {
  std::optional<Finding> finding = FindInLog(log);
  if (finding && finding->kind() != "ABRT") return finding;
  if (!finding && ending.status == 0) return std::nullopt;
  // The stack at an abort gives the place, and Python may have printed the cause above it.
  std::string kind = finding ? "abort" : "crash";
  if (absl::StrContains(log, "Fatal Python error")) kind = "fatal-python-error";
  if (ending.stuck != Stuck::kNo) kind = ending.stuck == Stuck::kHang ? "hang" : "deadlock";
  const std::string place = finding ? finding->signature.substr(finding->kind().size()) : "";
  return Finding{kind + (place.empty() || kind == "hang" ? ": a Python script" : place),
                 absl::StrCat("the script ended with status ", ending.status, "\n", log)};
}

}  // namespace

const Vocabulary& TargetVocabulary() { return PythonVocabulary(); }

void SetUpTarget(std::span<char* const> arguments) {
  channel = CampaignChannel::FromArguments(arguments);
  StartServer();
}

void TakeSteps(std::span<const BindingStep> steps) {
  const int64_t abandoned = shared->abandoned_children;
  const Ending ending = RunOnServer(PythonCalls(steps));
  if (shared->abandoned_children != abandoned)
    channel.WriteCounters(
        {{absl::StrCat(kSkippedPrefix, kLockedSkip), shared->abandoned_children}});
  const std::string log = ReadFile(absl::StrCat("/proc/self/fd/", script_log)).value();
  if (const std::optional<Finding> finding = FindingOf(ending, log)) Fail(*finding);
}

}  // namespace temper
