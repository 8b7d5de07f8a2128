#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "fuzz/generator/graph/case_mutator.h"
#include "kernels/builtin.h"
#include "repro/case/onnx/valid_file.h"
#include "repro/launch/memory_folder.h"
#include "repro/oracles/graph_equivalence.h"
#include "repro/oracles/model_file_check.h"
#include "runtime/base/enum_names.h"
#include "runtime/graph/subgraph.h"
#include "runtime/onnx/model.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// It has captures two subgraphs deep, a subgraph's own weight, an absent input and a Constant node.
constexpr std::string_view kGraphToEncode = R"(
  g (float[N,2] x, bool c) => (float[N,2] y, float[N,2] z)
    <float[2] w = {0.0, 2.0}, int64 n = {2}, float top = {9.0}> {
    k = Constant <value_floats = [1.0, 3.0]> ()
    a = LeakyRelu <alpha = 0.5> (x)
    b = Clip (a, "", top)
    y = Loop <body = g (int64 i, bool go, float[N,2] s) => (bool on, float[N,2] t) {
      on = Identity (go)
      t = If <then_branch = g () => (float[N,2] u) <float[2] v = {4.0, 0.0}> { u = Mul (s, v) },
              else_branch = g () => (float[N,2] u) { u = Add (s, w) }> (c)
    }> (n, "", b)
    e = Elu (b)
    z = Sub (e, k)
  })";

// Returns every transformation but `text`, which would exclude most others, with a chance of a
// half.
CaseEncoding BinaryEncodingFor(int seed) {
  Random random(seed);
  CaseEncoding encoding{.seed = seed};
  for (const Transformation transformation : magic_enum::enum_values<Transformation>()) {
    if (transformation != Transformation::kText && random.OneIn(2))
      encoding.transformations.push_back(transformation);
  }
  return encoding;
}

Case CaseToEncode(CaseEncoding encoding) {
  CaseGraph source{ParseGraph(kGraphToEncode)};
  source.data["x"].type = SmallType(DType::kFloat32, {3, 2});
  return {.expect = Expectation::kValid,
          .encoding = std::move(encoding),
          .graphs = {{"g", std::move(source)}},
          .threads = {{RunGraphStep{.graph = "g"}}}};
}

TEST(Encoding, IsWrittenAndReadBack) {
  const Case c = CaseToEncode({{Transformation::kOddNames, Transformation::kLink}, 7});
  EXPECT_THAT(WriteCase(c), HasSubstr(R"(encoding = { seed = 7, with = ["odd_names", "link"] })"));
  EXPECT_EQ(ParseCase(WriteCase(c)).value().encoding, c.encoding);
  EXPECT_THAT(ParseCase("format = 2\nencoding.with = ['zip']"), IsInvalid("zip"));
}

TEST(Encoding, GivesThePlainResultsForEachTransformationAndForMixtures) {
  CaseRunner runner(BuiltinRegistry());
  for (int seed = 0; seed < 3; ++seed) {
    for (const Transformation alone : magic_enum::enum_values<Transformation>())
      ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, CaseToEncode({{alone}, seed})));
  }
  for (int seed = 0; seed < 60; ++seed)
    ASSERT_NO_FATAL_FAILURE(ExpectSilence(runner, CaseToEncode(BinaryEncodingFor(seed))));
}

TEST(Encoding, IsValidOnnxAndDependsOnlyOnItsSeed) {
  const Graph graph = ParseGraph(kGraphToEncode);
  for (int seed = 0; seed < 100; ++seed) {
    CaseEncoding encoding = BinaryEncodingFor(seed);
    // The checker would look for the data files, and knows ONNX's domain only as "".
    std::erase(encoding.transformations, Transformation::kExternalData);
    std::erase(encoding.transformations, Transformation::kDomainAlias);
    EncodingChoices first(encoding), second(encoding);
    const std::string bytes = EncodeModel(graph, first).bytes;
    ASSERT_THAT(CheckNodesWithOnnx(bytes), IsOk()) << WriteCase(CaseToEncode(encoding));
    ASSERT_EQ(EncodeModel(graph, second).bytes, bytes);
  }
}

TEST(Encoding, IsDrawnOftenWithEveryTransformationAndMeetsWeightsInSubgraphs) {
  constexpr int kCases = 300;
  const CaseMutator mutator(BuiltinRegistry());
  std::set<Transformation> drawn;
  int encoded = 0, subgraphs = 0, with_weights = 0;
  for (int seed = 0; seed < kCases; ++seed) {
    const Case c = mutator.Generate(seed);
    for (const Node& node : c.graphs.begin()->second.graph.nodes) {
      for (const auto& [name, body] : SubgraphsOf(node)) {
        ++subgraphs;
        const auto is_weight = [](const Value& value) { return value.constant.present(); };
        with_weights += std::ranges::any_of(body->values, is_weight) ? 1 : 0;
      }
    }
    if (!c.encoding) continue;
    ++encoded;
    drawn.insert(c.encoding->transformations.begin(), c.encoding->transformations.end());
  }
  EXPECT_GT(encoded, kCases / 5);
  EXPECT_EQ(drawn.size(), magic_enum::enum_count<Transformation>());
  EXPECT_GT(with_weights, subgraphs / 5);
}

TEST(GraphEquivalence, SeesEachChangeOfMeaning) {
  const Graph graph = ParseGraph(kGraphToEncode);
  using Edit = std::pair<std::string_view, std::string_view>;
  for (const auto& [from, to] :
       {Edit{"4.0, 0.0", "4.0, -0.0"}, Edit{"0.5", "0.25"}, Edit{"Add (s, w)", "Add (s, k)"},
        Edit{"Sub (e, k)", "Sub (k, e)"}, Edit{R"("", top)", "top"}, Edit{"[N,2] x", "[M,2] x"}}) {
    std::string text(kGraphToEncode);
    text.replace(text.find(from), from.size(), to);
    EXPECT_TRUE(FindGraphDifference(graph, ParseGraph(text))) << to;
  }
  EXPECT_EQ(FindGraphDifference(graph, graph), std::nullopt);
}

TEST(ParsedModel, MayBeCalledInvalidOnlyIfItIs) {
  const auto registry = BuiltinRegistry();
  const std::string bytes = SerializeModel(ParseGraph(kGraphToEncode)).value();
  EXPECT_TRUE(CheckParsedModel(bytes, Invalid("refused"), *registry));
  EXPECT_FALSE(CheckParsedModel(bytes, Unsupported("refused"), *registry));
  // No damage to a single byte makes the loader and the oracle disagree.
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string damaged = bytes;
    damaged[i] = static_cast<char>(damaged[i] ^ (1 << i % 7));
    const std::optional<Finding> finding =
        CheckParsedModel(damaged, ParseModel(damaged), *registry);
    ASSERT_FALSE(finding) << "byte " << i << ": " << finding->details;
  }
}

TEST(MemoryFolder, IsRemovedOnceItsProcessHasDied) {
  std::array<int, 2> ends = {};
  ASSERT_EQ(pipe(ends.data()), 0);
  const pid_t child = fork();
  if (child == 0) {
    const MemoryFolder left = MemoryFolder::Create().value();
    const std::string path = left.path();
    _exit(left.Write("a/b", "c").ok() && write(ends[1], path.data(), path.size()) > 0 ? 0 : 1);
  }
  int status = 1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_EQ(status, 0);
  std::array<char, 4096> abandoned = {};
  ASSERT_GT(read(ends[0], abandoned.data(), abandoned.size() - 1), 0);
  for (const int end : ends) close(end);

  const MemoryFolder held = MemoryFolder::Create().value();
  MemoryFolder::RemoveAbandoned();
  // Another process may be removing the folder at this moment, and then holds its lock.
  while (std::filesystem::exists(abandoned.data())) MemoryFolder::RemoveAbandoned();
  EXPECT_TRUE(std::filesystem::exists(held.path()));
}

}  // namespace
}  // namespace temper
