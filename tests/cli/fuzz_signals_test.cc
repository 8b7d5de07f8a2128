#include <unistd.h>

#include <csignal>
#include <fstream>

#include "tests/cli/campaign_fixture.h"

namespace temper {
namespace {

using ::testing::Not;

// The first living child of `parent` that runs `program`, or 0.
pid_t ChildOf(pid_t parent, std::string_view program) {
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    pid_t id = 0, its_parent = 0;
    std::string name, state;
    std::ifstream(entry.path() / "stat") >> id >> name >> state >> its_parent;
    std::error_code error;
    if (its_parent == parent && fs::read_symlink(entry.path() / "exe", error).filename() == program)
      return id;
  }
  return 0;
}

class FuzzSignals : public CampaignCli {
 protected:
  void Start(const std::vector<std::string>& targets) {
    Invocation invocation{{program_, "fuzz", "--sanitizer", "asan", "--time", "10h", "--jobs", "1",
                           "--seed", "1", "--json", "--dir", campaign_}};
    invocation.arguments.insert(invocation.arguments.end(), targets.begin(), targets.end());
    process_ = Process::Start(invocation).value();
  }

  // Waits until `condition` holds or the campaign ends. CTest's time limit bounds the wait.
  void Await(absl::FunctionRef<bool()> condition) const {
    while (!condition() && !process_->Wait(absl::Milliseconds(20))) {
    }
  }

  // Waits for a fuzzer process to start, and returns whether the signal was sent to one.
  bool SignalTheFuzzer(int signal) const {
    pid_t fuzzer = 0;
    Await([&] {
      const pid_t campaign = ChildOf(getpid(), "temper");
      fuzzer = campaign == 0 ? 0 : ChildOf(campaign, "fuzz_tensor_file");
      return fuzzer != 0;
    });
    return fuzzer != 0 && kill(fuzzer, signal) == 0;
  }

  // The first fuzzer's record in the latest saved run log, or null if none has been saved.
  Json FirstFuzzer() const {
    std::error_code error;
    Json latest = {{"started", 0}, {"lanes", {nullptr}}};
    for (const fs::directory_entry& entry : fs::directory_iterator(campaign_ / "runs", error)) {
      if (entry.path().extension() != ".json") continue;
      if (Json log = Json::parse(Read(entry.path())); log["started"] > latest["started"])
        latest = std::move(log);
    }
    return latest["lanes"][0];
  }

  Json Finish(int status) const {
    EXPECT_EQ(process_->Wait(absl::Minutes(5)), status) << process_->output() << process_->errors();
    return Json::parse(process_->output());
  }

  std::unique_ptr<Process> process_;
};

TEST_F(FuzzSignals, AStopBeforeAllFuzzersHaveRunProvesNothing) {
  Start({});
  Await([&] { return FirstFuzzer()["edges"] > 0; });
  process_->Signal(SIGTERM);
  EXPECT_THAT(Finish(3)["problems"].dump(), HasSubstr("graph/asan"));
  Report();
  EXPECT_THAT(Read("junit.xml"), HasSubstr(R"(name="graph/asan"><error)"));
  EXPECT_THAT(Read("junit.xml"), Not(HasSubstr(R"(name="model/asan"><error)")));
}

TEST_F(FuzzSignals, SigtermToEveryProcessEndsCleanlyOnceTheFuzzersHaveRun) {
  Start({"tensor_file"});
  Await([&] { return FirstFuzzer()["edges"] > 0; });
  ASSERT_TRUE(SignalTheFuzzer(SIGTERM));
  // `timeout` sends one to its child, and one to the whole group.
  process_->Signal(SIGTERM);
  process_->Wait(absl::Milliseconds(4));
  process_->Signal(SIGTERM);
  EXPECT_EQ(Finish(0)["problems"], Json::array());
}

TEST_F(FuzzSignals, AKilledFuzzerIsStartedAgain) {
  Start({"tensor_file"});
  ASSERT_TRUE(SignalTheFuzzer(SIGKILL));
  Await([&] { return FirstFuzzer()["edges"] > 0 && FirstFuzzer()["counters"].contains("kills"); });
  ASSERT_TRUE(SignalTheFuzzer(0));
  process_->Signal(SIGHUP);
  const Json summary = Finish(0);
  EXPECT_EQ(summary["targets"][0]["kills"], 1);
  EXPECT_EQ(summary["findings"], Json::array());
}

}  // namespace
}  // namespace temper
