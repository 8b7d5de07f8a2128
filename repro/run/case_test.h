#pragma once

#include <string>
#include <string_view>

// Runs a case from a unit test. The tests that `temper export` writes include only this header:
//
//   TEST(TemperCase, PoolOnWideInput) {
//     const temper::CaseTestResult result = temper::RunCaseTest(kCase);
//     if (result.skipped) GTEST_SKIP() << result.message;
//     EXPECT_TRUE(result.passed) << result.message;
//   }
//
// Link the test with Temper::testing (temper_repro in a checkout), in a sanitizer build.
namespace temper {

struct CaseTestResult {
  // No oracle objected, and every check that the case asks for was made.
  bool passed = false;
  // Nothing failed, but this host or build lacks what the case needs in order to fail: a GPU, an
  // instruction set, a project's kernels or TSan. A skipped case has not passed.
  bool skipped = false;
  // Why the case did not pass: a finding's signature, an error, or what is lacking.
  std::string message;
};

// Runs the text of a case file (docs/cases.md) in this process, with every oracle on and under the
// same schedules as temper_replay. A finding's whole report goes to standard error. A finding of a
// sanitizer, a guard page or the scheduler ends the process.
//
// - Only one call may run at a time.
// - oneDNN chooses its instruction set once for a process. A case that names one should therefore
//   be the first to run, as it is under CTest; otherwise it may be skipped.
// - A case with a `process` table needs temper_replay in the folder of the test's program.
// - The names of tensor files are relative to the current folder.
CaseTestResult RunCaseTest(std::string_view case_text);

}  // namespace temper
