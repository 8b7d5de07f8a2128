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

#include <csignal>
#include <filesystem>
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

#include "fuzz/targets/bindings/python_script.h"
#include "fuzz/targets/bindings/step_target.h"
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

// Whether a thread of the process group is running, or waits for a core or the disk.
bool GroupIsBusy(pid_t group) {
  namespace fs = std::filesystem;
  const auto fields_of = [](const fs::path& folder) -> std::vector<std::string> {
    std::string line;
    std::getline(std::ifstream(folder / "stat"), line);
    return absl::StrSplit(line.substr(line.rfind(')') + 1), ' ', absl::SkipEmpty());
  };
  std::error_code error;
  for (const fs::directory_entry& process : fs::directory_iterator("/proc", error)) {
    const std::vector<std::string> fields = fields_of(process);
    if (fields.size() < 3 || fields[2] != absl::StrCat(group)) continue;
    for (fs::directory_iterator task(process.path() / "task", error);
         !error && task != fs::directory_iterator(); task.increment(error)) {
      const std::vector<std::string> own = fields_of(*task);
      if (!own.empty() && (own[0] == "R" || own[0] == "D")) return true;
    }
  }
  return false;
}

// Waits for a script's process, and makes it print its main thread's stack if it is stuck.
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
      busy += GroupIsBusy(script) ? 1 : 0;
      ended = ends_within(kSampleInterval);
    }
    if (!ended && absl::Now() > deadline) stuck = Stuck::kHang;
    if (!ended && busy <= kMostBusySamplesOfADeadlock) stuck = Stuck::kDeadlock;
  }
  if (stuck != Stuck::kNo) {
    tgkill(script, script, SIGABRT);
    ends_within(absl::Seconds(3));
  }
  kill(-script, SIGKILL);
  close(process.fd);
  int raw = 0;
  TEMPER_CHECK(waitpid(script, &raw, 0) == script);
  return {StatusFromWait(raw), stuck};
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

class ScriptServer {
 public:
  static ScriptServer& Instance() {
    static ScriptServer server;
    return server;
  }

  // Runs the calls in a new process, and adds its coverage to ours.
  std::optional<Finding> Run(std::string_view calls) {
    TEMPER_CHECK(calls.size() < kMaxScriptBytes && ftruncate(log_, 0) == 0);
    *std::ranges::copy(calls, calls_).out = '\0';
    std::ranges::fill(counters_, 0);
    Ending ending = {};
    if (send(socket_, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(socket_, &ending, sizeof ending)) != sizeof ending)
      std::_Exit(Conclude(absl::UnavailableError("the process with the interpreter has ended")));
    std::ranges::copy(counters_, OwnCounters().begin());
    return Judge(ending, ReadFile(absl::StrCat("/proc/self/fd/", log_)).value());
  }

 private:
  ScriptServer() {
    void* const shared = mmap(nullptr, kMaxScriptBytes + OwnCounters().size(),
                              PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    std::array<int, 2> sockets = {};
    TEMPER_CHECK(shared != MAP_FAILED && log_ >= 0 && fcntl(log_, F_SETFL, O_APPEND) == 0 &&
                 socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) == 0);
    calls_ = static_cast<char*>(shared);
    counters_ = {static_cast<uint8_t*>(shared) + kMaxScriptBytes, OwnCounters().size()};
    const pid_t server = fork();
    TEMPER_CHECK(server >= 0);
    socket_ = sockets[server == 0 ? 1 : 0];
    close(sockets[server == 0 ? 0 : 1]);
    if (server == 0) Serve();
  }

  [[noreturn]] void Serve() const {
    // No process outlives the fuzzer, and a signal to its group is for it alone.
    const auto end_with_parent = [] { prctl(PR_SET_PDEATHSIG, SIGKILL); };
    end_with_parent();
    pthread_atfork(nullptr, nullptr, end_with_parent);
    setpgid(0, 0);
    StartInterpreter();
    for (char request = 0; read(socket_, &request, 1) == 1;) {
      PyOS_BeforeFork();
      const pid_t script = fork();
      if (script == 0) RunScript();
      PyOS_AfterFork_Parent();
      TEMPER_CHECK(script > 0);
      const Ending ending = AwaitScript(script);
      if (write(socket_, &ending, sizeof ending) != sizeof ending) break;
    }
    std::_Exit(0);
  }

  [[noreturn]] void RunScript() const {
    PyOS_AfterFork_Child();
    setpgid(0, 0);
    close(socket_);
    dup2(log_, STDOUT_FILENO);
    dup2(log_, STDERR_FILENO);
    std::ranges::fill(OwnCounters(), 0);
    // This process never leaves Instance's constructor, so it cannot call that again.
    static const std::span<uint8_t> shared = counters_;
    std::atexit([] { std::ranges::copy(OwnCounters(), shared.begin()); });
    const bool succeeded = PyRun_SimpleString(calls_) == 0;
    std::exit(Py_FinalizeEx() == 0 && succeeded ? 0 : 1);
  }

  static std::optional<Finding> Judge(Ending ending, const std::string& log) {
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

  const int log_ = memfd_create("log", 0);
  int socket_ = -1;
  char* calls_ = nullptr;  // These two lie in shared memory.
  std::span<uint8_t> counters_;
};

}  // namespace

const Vocabulary& TargetVocabulary() { return PythonVocabulary(); }

void SetUpTarget() { ScriptServer::Instance(); }

void TakeSteps(std::span<const BindingStep> steps) {
  if (const std::optional<Finding> finding = ScriptServer::Instance().Run(PythonCalls(steps)))
    Fail(*finding);
}

}  // namespace temper
