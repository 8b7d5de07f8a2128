#include "fuzz/generator/cluster/cluster_cases.h"

#include "fuzz/generator/graph/case_mutator.h"
#include "kernels/builtin.h"
#include "repro/run/case_runner.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(ClusterCases, SurviveWritingPassEveryOracleAndRepeatExactly) {
  const CaseMutator graphs(BuiltinRegistry());
  CaseRunner runner(BuiltinRegistry());
  Random random(0);
  Case c;
  for (int count = 0; count < 30; ++count) {
    const std::string text = WriteCase(MutateClusterCase(c, graphs.catalog(), random));
    c = ParseCase(text).value();
    ASSERT_EQ(WriteCase(c), text);
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
    const std::string hash = runner.last_schedule().hash;
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, c));
    ASSERT_EQ(runner.last_schedule().hash, hash) << text;
  }
}

}  // namespace
}  // namespace temper
