// Checkpoints that an earlier release wrote. tests/fixtures/checkpoint-1/README.md says how.

#include "repro/oracles/test_data.h"
#include "runtime/train/checkpoint.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

struct StoredRun {
  std::string name;
  std::string model;
  std::vector<std::string> flags;
};

class StoredCheckpoints : public Cli {
 protected:
  // The build lies inside the project.
  static fs::path FindFixtures() {
    fs::path folder = fs::read_symlink("/proc/self/exe");
    while (folder.has_relative_path() && !Exists(folder / "tests/fixtures"))
      folder = folder.parent_path();
    return folder / "tests/fixtures/checkpoint-1";
  }

  static Checkpoint Read(const fs::path& path) {
    return ReadCheckpoint(*SystemFiles(), path).value();
  }

  // The seed is left out, since a checkpoint keeps its own.
  Json Train(const StoredRun& run, const std::string& epochs) const {
    std::vector<std::string> arguments = {"train",           fixtures_ / run.model,
                                          "--data",          fixtures_,
                                          "--batch",         "8",
                                          "--epochs",        epochs,
                                          "--learning-rate", "0.01",
                                          "--checkpoint",    folder_ / run.name};
    arguments.insert(arguments.end(), run.flags.begin(), run.flags.end());
    return TemperJson(arguments, 0);
  }

  // The first epoch resumes from the stored checkpoint, and the second from one of the current
  // version.
  void ExpectToEndAsTheUnbrokenRun(const StoredRun& run) const {
    SCOPED_TRACE(run.name);
    fs::copy_file(fixtures_ / (run.name + "-stopped.safetensors"), folder_ / run.name);
    const int64_t stopped_at = Read(folder_ / run.name).progress.step;
    ASSERT_GT(stopped_at, 0);
    EXPECT_EQ(Train(run, "1")["first_step"], stopped_at);
    EXPECT_EQ(Train(run, "2")["first_step"], 100);
    const Checkpoint resumed = Read(folder_ / run.name);
    const Checkpoint whole = Read(fixtures_ / (run.name + "-whole.safetensors"));
    EXPECT_EQ(resumed.progress, whole.progress);
    ASSERT_EQ(resumed.tensors.size(), whole.tensors.size());
    for (const auto& [name, tensor] : whole.tensors)
      EXPECT_EQ(FindDifference(tensor, resumed.tensors.at(name), {1e-3, 1e-4}), std::nullopt)
          << name;
  }

  const fs::path fixtures_ = FindFixtures();
};

TEST_F(StoredCheckpoints, OfVersionOneEndAsTheirUnbrokenRuns) {
  ExpectToEndAsTheUnbrokenRun({"adam", "plain.onnxtxt"});
  ExpectToEndAsTheUnbrokenRun(
      {"sgd", "plain.onnxtxt", {"--optimizer", "sgd", "--momentum", "0.9"}});
  ExpectToEndAsTheUnbrokenRun(
      {"rmsprop", "plain.onnxtxt", {"--optimizer", "rmsprop", "--centered", "--epsilon", "0.001"}});
  ExpectToEndAsTheUnbrokenRun({"ftrl", "plain.onnxtxt", {"--optimizer", "ftrl"}});
}

TEST_F(StoredCheckpoints, KeepTrainingTheConstantsThatTheyHold) {
  ExpectToEndAsTheUnbrokenRun({"constants", "normalized.onnxtxt"});
}

}  // namespace
}  // namespace temper
