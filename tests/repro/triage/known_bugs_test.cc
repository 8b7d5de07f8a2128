#include "repro/launch/known_bugs.h"

#include "repro/worker/known_bug_check.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

class KnownBugList : public ::testing::Test {
 protected:
  absl::StatusOr<KnownBugs> Load(std::string_view entry) const {
    return KnownBugs::Load(
        folder_.Write("known.toml", absl::StrCat("[[bugs]]\nticket = 'T-1'\n", entry)));
  }

  // Returns the signature that replaying the case against the entry gives, or "".
  std::string Outcome(std::string_view entry, bool case_fails) const {
    const std::string path =
        folder_.Write("cases/listed.toml",
                      absl::StrCat("format = 1\nthreads = [{ steps = [{ do = 'alloc', bytes = 1",
                                   case_fails ? ", error = 'x'" : "", " }] }]"));
    const KnownBugs known =
        Load(absl::StrCat("expires = 2999-01-01\ncase = 'listed'\n", entry)).value();
    return ReplayWithKnownBugs(known, path).value().value_or(Finding()).signature;
  }

  const ScratchFolder folder_;
};

TEST_F(KnownBugList, ExcusesOnlyTheListedFailure) {
  EXPECT_EQ(Outcome("signature = 'mistake-accepted'", true), "");
  EXPECT_EQ(Outcome("signature = 'leak'", true), "mistake-accepted");
  EXPECT_EQ(Outcome("signature = 'mistake-accepted'\nsanitizer = 'tsan'", true),
            "mistake-accepted");
  EXPECT_EQ(Outcome("signature = 'mistake-accepted'", false), "unexpected-pass");
  EXPECT_EQ(Outcome("signature = 'mistake-accepted'\nsanitizer = 'tsan'", false), "");
}

TEST_F(KnownBugList, IsStaleOnceAnEntryExpiresOrLosesItsCase) {
  EXPECT_FALSE(Load("signature = 'leak'\nexpires = '2999-01-01'")->FindStale());
  EXPECT_EQ(Load("signature = 'leak'\nexpires = 2001-01-01")->FindStale().value().signature,
            "known-bug-expired");
  EXPECT_EQ(Load("signature = 'leak'\nexpires = 2999-01-01\ncase = 'gone'")
                ->FindStale()
                .value()
                .signature,
            "known-bug-without-case");
}

TEST_F(KnownBugList, NamesWhatIsWrongWithAnEntry) {
  EXPECT_THAT(Load("signature = 'leak'"), IsInvalid("the day on which it 'expires'"));
  EXPECT_THAT(Load("signature = 'leak'\nexpires = 'soon'"), IsInvalid("line 4"));
  EXPECT_THAT(Load("signatur = 'leak'"), IsInvalid("unknown key"));
}

}  // namespace
}  // namespace temper
