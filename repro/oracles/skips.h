#pragma once

#include <cstdint>
#include <map>
#include <string>

// Counts the checks that oracles skip. Fuzzers print the counts, and a campaign shows them in its
// summary and on its page.
//
//   if (may_overflow) CountSkip("value: the terms of an element could overflow");
namespace temper {

// Adds `count` to the skips for `reason`, which must be a string literal of one line: what was not
// checked, a colon, and why. Any thread may call this, also in a forked child. The call takes no
// lock, so it is not a scheduling point and hides no race from TSan.
void CountSkip(const char* reason, int64_t count = 1);

// Returns the counts of this process so far, by reason.
std::map<std::string, int64_t> CountedSkips();

}  // namespace temper
