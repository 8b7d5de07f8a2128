#include "kernels/builtin.h"
#include "kernels/common/regex.h"
#include "kernels/testing/node_draft.h"
#include "runtime/base/utf8.h"
#include "runtime/tensor/convert.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

Tensor Words(const std::vector<std::string_view>& words) {
  return Tensor::FromStrings({std::ssize(words)}, words).value();
}

// Runs nodes that compute y from x.
absl::StatusOr<Tensor> ApplyNodes(std::string_view nodes, const Tensor& x,
                                  const std::shared_ptr<Runtime>& runtime = MakeRuntime()) {
  const Graph graph =
      ParseGraph(absl::StrCat("g (", Name(x.dtype()), "[] x) => (y) {", nodes, "}"));
  ABSL_ASSIGN_OR_RETURN(const auto session, Session::Compile(runtime, graph));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, session->Run({{"x", x}}));
  return outputs[0];
}

TEST(Strings, CountInTheBudget) {
  const std::string word(40'000, 'w');
  const auto runtime = MakeRuntime({.threads = 1, .memory_limit = 1 << 20});
  const auto repeat = [&](int times) {
    return ApplyNodes(absl::StrCat("n = Constant <value_ints = [", times, "]> () y = Tile (x, n)"),
                      Words({word}), runtime);
  };
  EXPECT_THAT(repeat(2), IsOkAndHolds(Words({word, word})));
  EXPECT_TRUE(HasReason(repeat(30).status(), reasons::kMemoryLimit));
}

// A number for each string of the input would exceed the budget, and in a loop take quadratic time.
TEST(Strings, AreTakenWithoutAPassOverTheWholeInput) {
  std::vector<std::string_view> words(200'000, "a");
  words.back() = "z";
  const Tensor x = Words(words);
  const auto runtime = MakeRuntime({.threads = 1, .memory_limit = 1 << 20});
  EXPECT_THAT(ApplyNodes("i = Constant <value_ints = [-1, 0]> () y = Gather (x, i)", x, runtime),
              IsOkAndHolds(Words({"z", "a"})));
  EXPECT_THAT(
      ApplyNodes("s = Constant <value_ints = [-2]> () e = Constant <value_ints = [200000]> () "
                 "y = Slice (x, s, e)",
                 x, runtime),
      IsOkAndHolds(Words({"a", "z"})));
  EXPECT_THAT(ApplyNodes("i = Constant <value_ints = [200000]> () y = Gather (x, i)", x, runtime),
              IsInvalid("index 200000 is out of range"));
}

TEST(Strings, NeverReachAKernelForNumbers) {
  const std::shared_ptr<Registry> registry = BuiltinRegistry();
  registry->AddKernel({"Transpose", "failing", KernelTier::kTuned,
                       [](const KernelRequest&) -> KernelOr { return Invalid("it was asked"); }});
  const auto runtime = Runtime::Create(registry, {.threads = 1}).value();
  EXPECT_THAT(ApplyNodes("y = Transpose (x)", Floats({1}, {1}), runtime),
              IsInvalid("it was asked"));
  EXPECT_THAT(ApplyNodes("y = Transpose (x)", Words({"a"}), runtime), IsOkAndHolds(Words({"a"})));
  EXPECT_THAT(ApplyNodes("y = Neg (x)", Words({"a"})), IsInvalid("is string[1]"));
}

TEST(Cast, WritesAsManyDigitsAsReadBack) {
  EXPECT_THAT(
      ApplyNodes("y = Cast <to = 8> (x)", Floats({5}, {0.1, -3, 1000.00006, kNan, -kInfinity})),
      IsOkAndHolds(Words({"0.1", "-3", "1000.00006", "NaN", "-INF"})));
  EXPECT_THAT(ApplyNodes("y = Cast <to = 7> (x)", Words({"-9223372036854775807", "1e3", "2.9"})),
              IsOkAndHolds(IndexTensor({-9223372036854775807, 1000, 2})));
  EXPECT_THAT(ApplyNodes("y = Cast <to = 1> (x)", Words({"1x"})),
              IsInvalid("'1x' is not a number"));
}

TEST(Cast, TakesStringsThroughEightBitFloats) {
  EXPECT_THAT(ApplyNodes("f = Cast <to = 19, saturate = 0> (x) y = Cast <to = 8> (f)",
                         Words({"1.5", "-2", "1e9"})),
              IsOkAndHolds(Words({"1.5", "-2", "INF"})));
}

TEST(StringNormalizer, ChangesLettersBeyondAscii) {
  constexpr std::string_view kNode =
      R"(y = StringNormalizer <case_change_action = "UPPER", stopwords = ["ÉTÉ"]> (x))";
  EXPECT_THAT(ApplyNodes(kNode, Words({"été", "größe"})), IsOkAndHolds(Words({"GRÖßE"})));
  EXPECT_THAT(ApplyNodes(kNode, Words({"\xff"})), IsInvalid("not valid UTF-8"));
}

TEST(Utf8, RefusesEveryMalformedForm) {
  EXPECT_EQ(DecodeUtf8("aé€😀"), U"aé€😀");
  EXPECT_EQ(EncodeUtf8(U"aé€😀"), "aé€😀");
  for (const char* text : {"\x80", "\xc3", "\xc3(", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"})
    EXPECT_EQ(DecodeUtf8(text), std::nullopt);
}

TEST(Regex, MatchesInLinearTime) {
  const Regex regex = Regex::Compile("((a*)*|(a|aa)+)*b").value();
  EXPECT_FALSE(regex.Matches(std::string(100'000, 'a')));
  EXPECT_TRUE(regex.Matches(std::string(100'000, 'a') + "b"));
}

TEST(Regex, RefusesWhatItCannotMatch) {
  for (const char* pattern : {"(", ")", "[a", "[b-a]", "*", "a**", "a{2,1}", "a{1001}", "\\", "\\1",
                              "\\y", "\\x4", "(?=a)", "(?<!a)", "[[:none:]]", "\xff"})
    EXPECT_THAT(Regex::Compile(pattern), IsInvalid("")) << pattern;
  EXPECT_THAT(Regex::Compile(std::string(100'000, '(')), IsInvalid("nest more than 64"));
  EXPECT_THAT(Regex::Compile("((a{1000}){1000}){1000}"), IsInvalid("more than 100000 states"));
  EXPECT_THAT(Regex::Compile("\\pL"), IsUnsupported("Unicode"));
  EXPECT_THAT(Regex::Compile("(?i)é"), IsUnsupported("ASCII"));
  EXPECT_TRUE(Regex::Compile("(?P<n>a{,2})").value().Matches("a{,2}"));
}

TEST(LabelEncoder, TakesTheLastOfEqualKeys) {
  EXPECT_THAT(ApplyNodes("y = ai.onnx.ml.LabelEncoder <keys_floats = [0.0, 1.0, -0.0], "
                         "values_int64s = [5, 6, 7]> (x)",
                         Floats({3}, {0, 1, 2})),
              IsOkAndHolds(IndexTensor({7, 6, -1})));
}

TEST(LabelEncoder, ItsFirstVersionIsUnsupportedAndNotInvalid) {
  EXPECT_THAT(
      ApplyNodes(R"(y = ai.onnx.ml.LabelEncoder <classes_strings = ["a"]> (x))", Words({"a"})),
      IsUnsupported("first version"));
}

TEST(TreeEnsemble, RefusesACycleAndAnIndexOutOfRange) {
  const auto run = [](int is_leaf, int child) {
    return ApplyNodes(absl::StrCat(R"(y = ai.onnx.ml.TreeEnsemble <n_targets = 1, tree_roots = [0],
        nodes_modes = uint8[1] {0}, nodes_splits = float[1] {1.0}, nodes_featureids = [0],
        leaf_weights = float[2] {3.0, 4.0}, leaf_targetids = [0, 0], nodes_falseleafs = [1],
        nodes_falsenodeids = [0], nodes_trueleafs = [)",
                                   is_leaf, "], nodes_truenodeids = [", child, "]> (x)"),
                      Floats({2, 1}, {1, 2}));
  };
  EXPECT_THAT(run(1, 1), IsOkAndHolds(Floats({2, 1}, {4, 3})));
  EXPECT_THAT(run(0, 0), IsInvalid("cycle"));
  EXPECT_THAT(run(0, 1), IsInvalid("nodes_truenodeids has 1"));
  EXPECT_THAT(run(1, 2), IsInvalid("nodes_truenodeids has 2"));
}

// ONNX Runtime cannot judge most of these. The scores are 0.25, 0.75 and 0.
TEST(TreeEnsemble, TransformsItsScores) {
  const auto scores = [](int transform) {
    return ToDoubles(
        ApplyNodes(absl::StrCat(R"(y = ai.onnx.ml.TreeEnsemble <n_targets = 3, tree_roots = [0, 1],
        nodes_modes = uint8[2] {0, 0}, nodes_splits = float[2] {1.0, -1.0},
        nodes_featureids = [0, 0], leaf_weights = float[2] {0.25, 0.75}, leaf_targetids = [0, 1],
        nodes_trueleafs = [1, 1], nodes_truenodeids = [0, 0], nodes_falseleafs = [1, 1],
        nodes_falsenodeids = [1, 1], post_transform = )",
                                transform, "> (x)"),
                   Floats({1, 1}, {0}))
            .value());
  };
  const auto near = [](const std::vector<double>& expected) {
    return testing::Pointwise(testing::DoubleNear(1e-6), expected);
  };
  EXPECT_THAT(scores(1), near({0.2917560, 0.4810243, 0.2272198}));
  EXPECT_THAT(scores(2), near({0.5621765, 0.6791787, 0.5}));
  EXPECT_THAT(scores(3), near({0.3775407, 0.6224593, 0}));
  EXPECT_THAT(scores(4), near({-0.6744898, 0.6744898, -kInfinity}));
}

}  // namespace
}  // namespace temper
