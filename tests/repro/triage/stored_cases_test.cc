// The fixtures are files of case format 1, as release 0.1.0 wrote them. Never edit them.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "repro/launch/builds.h"
#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

fs::path Fixture(std::string_view name) {
  return OwnRepro().parent_path() / "tests/fixtures/case-1" / name;
}

// Returns a case's lines, with the keys of each step sorted, since their order means nothing.
std::vector<std::string> LinesWithSortedKeys(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    std::vector<std::string_view> parts = {line};
    if (line.starts_with("  { do = ")) parts = absl::StrSplit(absl::StripSuffix(line, " },"), ", ");
    std::ranges::sort(parts);
    lines.push_back(absl::StrJoin(parts, ", "));
  }
  return lines;
}

class StoredCase : public Cli, public ::testing::WithParamInterface<std::string> {
 protected:
  const fs::path path_ = Fixture(GetParam() + ".toml");
};

TEST_P(StoredCase, IsReadWhole) {
  const std::string text = ReadFile(path_).value();
  std::string without_comments;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    if (!line.starts_with('#')) absl::StrAppend(&without_comments, line, "\n");
  }
  // The writer uses format 2, which differs in these two lines.
  const std::string migrated = absl::StrReplaceAll(
      without_comments,
      {{"format = 1\n", "format = 2\n"}, {"\nvalid = true\n", "\nexpect = \"valid\"\n"}});
  EXPECT_EQ(LinesWithSortedKeys(WriteCase(ParseCase(text).value()) + "\n"),
            LinesWithSortedKeys(migrated));
  LoadCase(path_).value().EditEachTensor([](const CaseTensor& tensor) {
    if (!tensor.file.empty()) EXPECT_THAT(tensor.Stored(), IsOk());
  });
}

TEST_P(StoredCase, Replays) {
  const ProcessResult result =
      RunProcess({{ProgramFolder() / "temper_replay", path_, "--schedules", "2"}}, absl::Minutes(5))
          .value();
  EXPECT_EQ(result.status, 0) << result.errors;
}

INSTANTIATE_TEST_SUITE_P(, StoredCase,
                         ::testing::Values("graph", "subgraph", "tensor_files", "workload",
                                           "teardown", "training", "faults"),
                         [](const auto& test) { return test.param; });

TEST(StoredByteInput, IsReadWholeAndReplays) {
  const fs::path path = Fixture("bytes.model.bin");
  const Graph graph = ParseModel(ReadFile(path).value()).value();
  ASSERT_EQ(graph.nodes.size(), 1);
  EXPECT_EQ(graph.nodes[0].op, "AveragePool");
  const ProcessResult result =
      RunProcess({{OwnBuilds() / "asan/bin/temper_replay", path}}, absl::Minutes(5)).value();
  EXPECT_EQ(result.status, 0) << result.errors;
}

}  // namespace
}  // namespace temper
