#include <bit>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

#include "fuzz/generator/graph/case_mutator.h"
#include "kernels/builtin.h"
#include "runtime/graph/subgraph.h"
#include "runtime/tensor/convert.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// Returns a fingerprint of each tensor and node by name, so that the order of ids does not matter.
std::map<std::string, std::string> Bits(const CaseGraph& entry) {
  std::map<std::string, std::string> bits;
  const Graph& graph = entry.graph;
  for (const Value& value : graph.values) {
    if (value.constant.present()) bits[value.name] = Fingerprint({{"", value.constant}});
  }
  for (const auto& [name, tensor] : entry.data)
    bits[name] = Fingerprint(
        {{"", tensor.literal.present() ? tensor.literal
                                       : MakeFilled(tensor.type, tensor.fill).value()}});
  for (const Node& node : graph.nodes) {
    std::string& text = bits[std::string(graph.NameOf(node))] = node.op;
    Attributes plain = node.attributes;
    for (const auto& [attribute, body] : SubgraphsOf(node)) {
      plain.erase(std::string(attribute));
      absl::StrAppend(&text, attribute,
                      absl::StrJoin(Bits({WithNamedCaptures(graph, node, *body)}), ";",
                                    absl::PairFormatter("=")));
    }
    text += Fingerprint(plain);
    for (size_t i = 0; i < node.own_inputs(); ++i)
      absl::StrAppend(&text, ",", graph.NameOf(node.inputs[i]));
  }
  return bits;
}

void ExpectRoundTrip(const Case& c) {
  const std::string text = WriteCase(c);
  const absl::StatusOr<Case> reread = ParseCase(text);
  ASSERT_THAT(reread, IsOk()) << text;
  EXPECT_EQ(WriteCase(*reread), text);
  EXPECT_EQ(Bits(reread->graphs.begin()->second), Bits(c.graphs.begin()->second)) << text;
}

TEST(CaseFile, GeneratedCasesSurviveBitForBit) {
  const CaseMutator mutator(BuiltinRegistry());
  for (int seed = 0; seed < 200; ++seed) ExpectRoundTrip(mutator.Generate(seed));
}

TEST(CaseFile, AnyBitsAndNamesSurvive) {
  Random random(7);
  for (int round = 0; round < 20; ++round) {
    for (const DType dtype : kAllDTypes) {
      std::vector<std::byte> noise(2 * SizeOf(dtype));
      // Runs of equal bytes reach denormals, infinities and NaNs with payloads.
      for (std::byte& byte : noise)
        byte = static_cast<std::byte>(random.OneOf<uint64_t>({0, 0xff, 0x7f, 0x80, random.Bits()}));
      const Tensor tensor = Tensor::FromBytes(SmallType(dtype, {2}), noise).value();
      CaseGraph entry{ParseGraph(absl::StrCat(
          "g (", Name(dtype), R"([2] "a/b:0") => ("float") { "float" = Identity ("a/b:0") })"))};
      entry.data["a/b:0"] = {.type = tensor.type(), .literal = tensor};
      entry.graph.AddConstant("it's \"w\" '''", tensor);
      const auto real =
          std::bit_cast<float>(static_cast<uint32_t>(random.Bits() >> random.OneOf({32, 44})));
      entry.graph.nodes[0].attributes = {{"t", tensor},
                                         {"f", real},
                                         {"fs", std::vector{real, 1.0F}},
                                         {"none", Dims()},
                                         {"s", "\\\"\t"}};
      ExpectRoundTrip({.title = "a\n\"b\"",
                       .graphs = {{"g.1", entry}},
                       .threads = {{RunGraphStep{.graph = "g.1"}}}});
    }
  }
}

std::string CaseText(std::string_view rest) {
  return absl::StrCat("format = 1\ngraphs.g = '''\n",
                      ModelSource("g (int8[2] x) => (int8[2] y) { y = Relu (x) }"), "'''\n", rest);
}

TEST(CaseFile, ReadsTheSameAsWindowsSavesIt) {
  const std::string text = CaseText("data.g.x.values = [1, -2]\n");
  EXPECT_EQ(
      WriteCase(ParseCase("\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}})).value()),
      WriteCase(ParseCase(text).value()));
}

TEST(CaseFile, AMistakeNamesItsLineAndKey) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"titel = 'x'", "line 5: titel: unknown key; expected one of format, title"},
      {"runtime.threads = '2'", "runtime.threads: expected an integer, got a string"},
      {"runtime.guard = 'both'", "runtime.guard: 'both' is not one of end, start, off"},
      {"data.g.z.fill = 'wide'", "data.g.z: the graph has no such input"},
      {"data.g.x.values = [1]", "data.g.x.values: int8[2] needs 2 values, got 1"},
      {"data.g.x.values = [1, 300]", "data.g.x.values[1]: does not fit in int8"},
      {"threads = [{ steps = [{ do = 'run', session = 's' }] }]",
       "threads[0].steps[0].session: there is no session 's'"},
      {"threads = [{ steps = [{ do = 'run', graph = 'g', expect.z.values = [1] }] }]",
       "expect.z: the graph has nothing of this name"},
      {"title = ", "line 5"},
      {"é = 1", "line 5"},
      {"[[[", "line 5"},
      {absl::StrJoin(std::vector<std::string>(100000, "a"), ".") + " = 1", "nested more than 16"}};
  for (const auto& [line, message] : mistakes)
    EXPECT_THAT(ParseCase(CaseText(line)), IsInvalid(message));
  EXPECT_THAT(ParseCase("format = 3\nnovel = 1"),
              IsInvalid("this release reads formats 1 to 2, got 3"));
}

TEST(CaseFile, AMistakeInAStepSaysWhatWasExpected) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"bytes = 1", "steps[0]: 'do' is missing"},
      {"do = 'ran'", "do: 'ran' is not one of compile, run, submit"},
      {"do = 'trim', bytes = 1", "bytes: unknown key; expected one of do, runtime"},
      {"do = 'run', graph = 'g', session = 's'", "session: unknown key"},
      {"do = 'run'", "it is missing the name of what to run"},
      {"do = 'read'", "it is missing the name of what to read"},
      {"do = 'close', queue = 'q', store = 'p'", "expected one of 'queue' and 'store'"},
      {"do = 'compile'", "'graph' is missing"},
      {"do = 'compile', graph = 'h'", "graph: there is no graph 'h'"},
      {"do = 'alloc'", "'bytes' is missing"},
      {"do = 'alloc', bytes = 1, count = 0", "count: expected 1 to 100000"},
      {"do = 'alloc', bytes = 1, alignment = 3", "alignment: expected a power of two"},
      {"do = 'eager', graph = 'g', into = 't', as = 'u'", "expected one of 'into' and 'as'"},
      {"do = 'eager', graph = 'g', into = 't'", "into: there is no tensor 't'"},
      {"do = 'eager', graph = 'g', args.z = 't'", "args: the graph has no input 'z'"},
      {"do = 'run', graph = 'g', omit = ['z']", "omit: the graph has no input 'z'"},
      {"do = 'save', trainer = 't', file = ''", "'file' is missing"},
      {"do = 'task', steps = [{ do = 'thread' }]", "may not hold a thread"},
      {"do = 'task', as = 'f' }, { do = 'wait', future = 'f', as = 'r'", "has no result"}};
  for (const auto& [keys, message] : mistakes) {
    EXPECT_THAT(ParseCase(CaseText(absl::StrCat("threads = [{ steps = [{ ", keys, " }] }]"))),
                IsInvalid(message));
  }
}

// Stored cases name these rules, so their values may never change.
TEST(CaseFile, FillRulesAreFrozen) {
  std::vector<uint64_t> hashes;
  for (size_t rule = 0; rule < kFillRuleNames.size(); ++rule) {
    uint64_t hash = 0;
    for (const DType dtype : kAllDTypes) {
      const Tensor tensor =
          MakeFilled(SmallType(dtype, {600}), {static_cast<FillRule>(rule), 5}).value();
      for (const std::byte byte : tensor.bytes())
        hash = (hash * 31 + static_cast<uint64_t>(byte)) % 1'000'003;
    }
    hashes.push_back(hash);
  }
  EXPECT_THAT(hashes, ElementsAre(623989, 199773, 187531, 11758, 930719, 20946, 0, 659544, 957381,
                                  409541, 474594, 175715));
}

}  // namespace
}  // namespace temper
