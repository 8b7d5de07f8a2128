#include "repro/oracles/skips.h"

#include <thread>

#include "kernels/builtin.h"
#include "repro/oracles/gradient_check.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

TEST(Skips, AreCountedByReasonOnAnyThread) {
  constexpr const char* kReason = "test: it only counts";
  const int64_t before = CountedSkips()[kReason];
  {
    const std::jthread other([] { CountSkip(kReason, 2); });
    CountSkip(kReason);
  }
  EXPECT_EQ(CountedSkips()[kReason], before + 3);
}

TEST(Skips, AGradientWithNoFinitePointIsCounted) {
  constexpr const char* kReason = "gradient: no point was found at which all is finite";
  const int64_t before = CountedSkips()[kReason];
  Case c =
      ParseCase(absl::StrCat("format = 1\ngraphs.g = '''",
                             ModelSource("g (float[2] x) => (y) { z = Sub (x, x) y = Log (z) }"),
                             "'''"))
          .value();
  c.graphs.at("g").differentiated = true;
  CaseRunner runner(BuiltinRegistry());
  ExpectSilence(runner, c);
  EXPECT_EQ(CountedSkips()[kReason], before + 1);
}

TEST(Skips, OnlyAnOperatorThatIsMeantToHaveNoGradientMayRefuseOne) {
  const auto judge = [](const char* op) {
    return CheckGradientRefusal(WithDetails(Unsupported("no"), {.op = op}), *BuiltinRegistry())
        .value_or(Finding{"clean"})
        .signature;
  };
  const int64_t before = CountedSkips()["gradient: an operator has none"];
  EXPECT_EQ(judge("ReduceProd"), "clean");
  EXPECT_EQ(CountedSkips()["gradient: an operator has none"], before + 1);
  EXPECT_EQ(judge("Tanh"), "gradient-refused: Tanh");
}

}  // namespace
}  // namespace temper
