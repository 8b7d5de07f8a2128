"""The lint that refuses bare thresholds, on made-up sources. These tests need no build."""

import unittest

from lint.thresholds import violations


def lines_refused(text, other_files=None):
    found = violations({"runtime/plan/a.cc": text, **(other_files or {})})
    return [message.split(": ")[0] for message in found]


class ThresholdsLint(unittest.TestCase):
    def test_refuses_a_named_number_or_a_large_literal_that_decides(self):
        for text in [
            "constexpr size_t kMost = 8;\nbool F() { return list.size() > kMost; }",
            "constexpr auto kPiece = size_t{4} << 20;\nauto n = std::min<size_t>(kPiece, rest);",
            "static constexpr int kFew = 2;\nif (ok && 3 * kFew\n    <= count) return;",
            "if (bytes >= 4'096) return;",
            "if (bytes > size_t{1} << 9) return;",
            "const int n = std::clamp(rows, 1, 0x100);",
        ]:
            self.assertEqual(lines_refused(text), ["runtime/plan/a.cc:1"], text)

    def test_finds_a_constant_of_a_header_that_another_file_compares(self):
        header = {"runtime/plan/b.h": "\ninline constexpr int kMost = 8;"}
        self.assertEqual(lines_refused("if (n > kMost) return;", header), ["runtime/plan/b.h:2"])

    def test_accepts_facts_limits_and_numbers_that_decide_nothing(self):
        limits = {"runtime/base/limits.h": "inline constexpr int kMaxRank = 12;"}
        for text in [
            "constexpr int kLinks = 40;  // Fixed: by Linux.\nbool b = n > kLinks;",
            "// Fixed: the alphabet.\n// It has this many letters.\nif (n < 26) return;",
            "if (rank > kMaxRank || rank < 4 || opset < 18) return;",
            "constexpr int kSalt = 77;\nstd::array<char, 48> a = F(kSalt);",
            'Log("n > 4096");  // Or n > 512.',
        ]:
            self.assertEqual(lines_refused(text, limits), [], text)

    def test_a_reason_covers_only_its_own_statement(self):
        text = "if (a < 26) F();  // Fixed: the alphabet.\nif (b < 64) G();"
        self.assertEqual(lines_refused(text), ["runtime/plan/a.cc:2"])
