#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

using MinimizeOutput = Cli;

TEST_F(MinimizeOutput, ReplacesOnlyAnotherCase) {
  const std::string file = WriteCaseFile(
      absl::StrCat("data.g.x.file = 'x.npy'\nfound.sanitizer = 'release'\n", kFailingSteps));
  fs::create_symlink(file, folder_ / "link.toml");
  const auto expect_kept = [&](const std::string& output, const std::string& message) {
    const std::string before = ReadFile(output).value();
    ExpectBadInput({"minimize", file, "--output", output}, message);
    EXPECT_EQ(ReadFile(output).value(), before) << output;
  };
  expect_kept(model_, "exists and is not a case");
  expect_kept(folder_ / "x.npy", "would overwrite the input");
  expect_kept(folder_ / "link.toml", "would overwrite the input");
  expect_kept(file, "would overwrite the input");
  ExpectBadInput({"minimize", file, "--output", folder_ / "test"}, "is a folder");
  folder_.Write("case.min.toml", "notes");
  ExpectBadInput({"minimize", file}, "case.min.toml: exists and is not a case");
  fs::remove(folder_ / "case.min.toml");
  for (int run = 0; run < 2; ++run)
    EXPECT_EQ(Temper({"minimize", file, "--dir", folder_ / "campaign"}).status, 1);
}

}  // namespace
}  // namespace temper
