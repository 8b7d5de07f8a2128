#include "runtime/base/log.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <stop_token>
#include <thread>

#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"

#include "kernels/builtin.h"
#include "runtime/op/registry.h"
#include "sanitizers/seams/device_choice.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// Switches the log on, and collects its lines.
class VerboseLog : public ::testing::Test, private absl::LogSink {
 protected:
  // This operator has only a reference kernel.
  static constexpr std::string_view kLpPool = "g (float[1,1,2] x) => (y) { y = GlobalLpPool (x) }";

  void SetUp() override {
    absl::AddLogSink(this);
    SetVerboseLogging(true);
  }
  void TearDown() override {
    SetVerboseLogging(false);
    absl::RemoveLogSink(this);
  }

  static void Compile(std::shared_ptr<Runtime> runtime, std::string_view graph,
                      SessionOptions options = {}) {
    ASSERT_THAT(Session::Compile(std::move(runtime), ParseGraph(graph), std::move(options)),
                IsOk());
  }

  std::vector<std::string> lines_;

 private:
  // Temper writes one line at a time, so this needs no lock.
  void Send(const absl::LogEntry& entry) override { lines_.emplace_back(entry.text_message()); }
};

TEST(Log, IsOffByDefault) { EXPECT_FALSE(IsVerboseLogging()); }

TEST_F(VerboseLog, GivesEachKernelsReasonToDecline) {
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddKernel({"GlobalLpPool", "first", KernelTier::kTuned,
                       [](const KernelRequest&) -> KernelOr { return Unsupported("too small"); }});
  registry->AddKernel({"GlobalLpPool", "second", KernelTier::kTuned,
                       [](const KernelRequest&) -> KernelOr { return Unsupported("too odd"); }});
  Compile(Runtime::Create(registry, {.threads = 1}).value(), kLpPool);
  EXPECT_THAT(lines_,
              ElementsAre("node 'y' (GlobalLpPool) with inputs (float[1,1,2]) falls back to kernel "
                          "'reference': 'second' declined: too odd; 'first' declined: too "
                          "small"));
}

TEST_F(VerboseLog, SaysThatAnOperatorHasNoTunedKernel) {
  Compile(MakeRuntime(), kLpPool);
  EXPECT_THAT(lines_, ElementsAre(HasSubstr("'reference': the operator has no tuned CPU kernel")));
}

TEST_F(VerboseLog, SaysWhyANodeLeavesTheGpu) {
  const auto runtime = MakeRuntime({.threads = 1, .gpu = OpenDevice(Device::kSimGpu).value()});
  Compile(runtime, "g (float[2] x) => (y) { y = Relu (x) }");
  EXPECT_THAT(lines_, ElementsAre());
  Compile(runtime, kLpPool);
  Compile(runtime, "g (double[2] x) => (y) { y = Relu (x) }");
  EXPECT_THAT(lines_, ElementsAre(HasSubstr("on the CPU: the operator has no GPU kernel"),
                                  HasSubstr("on the CPU: 'gpu' declined: ")));
}

TEST_F(VerboseLog, IsSilentAboutTunedKernelsViewsFoldingAndRequestedReferences) {
  Compile(MakeRuntime(),
          "g (float[2] x) => (y) <float[2] w = {1, 2}> "
          "{ v = Tanh (w) a = Add (x, v) y = Flatten (a) }");
  Compile(MakeRuntime(), kLpPool, {.kernels = KernelTier::kReference});
  EXPECT_THAT(lines_, ElementsAre());
}

TEST_F(VerboseLog, IsSilentOnceSwitchedOff) {
  SetVerboseLogging(false);
  Compile(MakeRuntime(), kLpPool);
  LogVerbose("unseen");
  EXPECT_THAT(lines_, ElementsAre());
}

TEST_F(VerboseLog, WorksInAChildThatWasForkedWhileOtherThreadsWrote) {
  std::atomic<size_t> written = 0;
  // The writers outlive the fork, so that it always meets them at work.
  const auto write = [&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield()) {
      LogVerbose("from a thread");
      ++written;
    }
  };
  {
    const std::jthread first(write), second(write);
    while (written < 4) std::this_thread::yield();
    const pid_t child = fork();
    if (child == 0) {
      LogVerbose("from the child");
      _exit(lines_.back() == "from the child" ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(lines_.size(), written);
}

}  // namespace
}  // namespace temper
