#include "tests/cli/cli_fixture.h"

namespace temper {
namespace {

TEST_F(Cli, VerboseLogsASlowKernelToStandardError) {
  const std::string model = folder_.Write(
      "erf.onnxtxt", ModelSource("g (float[2] x) => (y) { d = Cast <to = 11> (x) y = Erf (d) }"));
  const ProcessResult quiet = Temper({"run", model, "--input", input_});
  EXPECT_EQ(quiet.errors, "");
  const ProcessResult verbose = Temper({"run", model, "--input", input_, "--verbose", "--verbose"});
  EXPECT_EQ(verbose.status, 0);
  EXPECT_EQ(verbose.output, quiet.output);
  EXPECT_THAT(verbose.errors, HasSubstr("node 'y' (Erf) with inputs (double[2]) falls back"));
  for (const char* command : {"check", "bench", "train", "serve"})
    EXPECT_THAT(Temper({command, "--help"}).output, HasSubstr("--verbose")) << command;
}

}  // namespace
}  // namespace temper
