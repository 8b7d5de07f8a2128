#include "repro/triage/minimize/minimizer.h"

#include "absl/strings/match.h"

#include "kernels/builtin.h"
#include "repro/triage/model_remains.h"
#include "repro/triage/model_trials.h"
#include "repro/triage/triage.h"
#include "runtime/tensor/convert.h"
#include "tests/support/helpers.h"

namespace temper {
namespace {

// Cases fail where a rule says so. Values come from the release build.
class RuleExaminer final : public IsolatedRunner {
 public:
  // Gives a signature, or "".
  using Rule = std::function<std::string(const Case&)>;

  explicit RuleExaminer(Rule rule) : rule_(std::move(rule)) {}

  absl::StatusOr<std::optional<FailedCase>> FirstToFail(std::span<const Case> variants) override {
    for (size_t index = 0; index < variants.size(); ++index) {
      if (const std::string signature = rule_(variants[index]); !signature.empty())
        return FailedCase{variants[index], {signature}, {}, index};
    }
    return std::nullopt;
  }
  absl::StatusOr<GraphValues> Evaluate(const Case& c, const std::string& graph,
                                       bool keep_values) override {
    return release_.Evaluate(c, graph, keep_values);
  }

  Minimized Shrink(const Case& c) {
    return Minimize({c, {rule_(c)}}, *this, [](const Case&) { return true; }).value();
  }

 private:
  const Rule rule_;
  Triage triage_{TemporaryFolder::Create().value(), {}};
  IsolatedBuildRunner release_ = triage_.ExaminerFor({"release"});
};

Case GraphCase(std::string_view graph, std::string_view rest = "") {
  return ParseCase(absl::StrCat("format = 1\nvalid = true\ngraphs.g = '''", ModelSource(graph),
                                "'''\n", rest))
      .value();
}

const Node* FindNode(const Case& c, std::string_view op) {
  const std::vector<Node>& nodes = c.graphs.at("g").graph.nodes;
  const auto node = std::ranges::find(nodes, op, &Node::op);
  return node == nodes.end() ? nullptr : &*node;
}

constexpr std::string_view kNetwork = R"(g (float[2,6,9,7] x, float[4,6,3,3] w) => (y) {
  a = Tanh (x)  b = Conv <strides = [2, 1], pads = [1, 1, 1, 1]> (a, w)  c = Relu (b)  y = Softmax (c) })";

TEST(Minimizer, ShrinksNodesShapesAndAttributesTogether) {
  RuleExaminer isolated_runner([](const Case& c) {
    const Node* const conv = FindNode(c, "Conv");
    return conv != nullptr && conv->attributes.contains("strides") ? "bug" : "";
  });
  const Minimized result = isolated_runner.Shrink(GraphCase(kNetwork, "runtime.threads = 3"));
  EXPECT_TRUE(result.finished);
  EXPECT_THAT(WriteCase(result.smallest.c),
              ::testing::AllOf(HasSubstr("g (float[1,1,1,1] x0, float[1,1,1,1] x1)"),
                               HasSubstr("Conv <strides = [1, 1]> (x0, x1)")));
  EXPECT_EQ(CaseSize(result.smallest.c).nodes, 1);
  EXPECT_EQ(result.smallest.c.runtime.threads, 1);
}

TEST(Minimizer, KeepsTheRealValuesOfWhatItCuts) {
  // The bug needs a Relu that is given 12, which only the Mul computes.
  RuleExaminer isolated_runner([](const Case& c) {
    const auto is_twelve = [](const auto& entry) {
      return entry.second.literal.present() &&
             std::ranges::count(ToDoubles(entry.second.literal), 12) > 0;
    };
    const bool fed =
        FindNode(c, "Mul") != nullptr || std::ranges::any_of(c.graphs.at("g").data, is_twelve);
    return fed && FindNode(c, "Relu") != nullptr ? "bug" : "";
  });
  const Case smallest =
      isolated_runner
          .Shrink(GraphCase("g (float[2] x, float[2] w) => (y) { t = Mul (x, w) y = Relu (t) }",
                            "data.g = { x.values = [1, 3], w.values = [2, 4] }"))
          .smallest.c;
  EXPECT_EQ(CaseSize(smallest).nodes, 1);
  EXPECT_THAT(StoredData(smallest), ElementsAre("'x0' (float[1])"));
}

TEST(Minimizer, KeepsItsSignatureAndSetsAnotherBugApart) {
  RuleExaminer isolated_runner([](const Case& c) {
    if (FindNode(c, "Conv") == nullptr) return "";
    return FindNode(c, "Relu") != nullptr ? "first" : "second";
  });
  const Minimized result = isolated_runner.Shrink(GraphCase(kNetwork));
  EXPECT_EQ(result.smallest.finding.signature, "first");
  EXPECT_EQ(CaseSize(result.smallest.c).nodes, 2);
  ASSERT_EQ(result.others.size(), 1);
  EXPECT_EQ(result.others[0].finding.signature, "second");
}

TEST(Minimizer, ShrinksThreadsStepsFaultsAndEarlierCases) {
  Case c = GraphCase(kNetwork, R"(runtime.engine = "pooled"
    faults = [{ at = "alloc", nth = 3 }, { at = "launch", nth = 1 }]
    threads = [{ steps = [{ do = "task", as = "t" }, { do = "run", graph = "g" }] },
               { steps = [{ do = "trim" }, { do = "cancel", future = "t" }] }])");
  for (const char* title : {"idle", "culprit", "idle too"})
    c.earlier.push_back(WriteCase(GraphCase(kNetwork, absl::StrCat("title = '", title, "'"))));
  RuleExaminer isolated_runner([](const Case& candidate) {
    const std::string text = WriteCase(candidate);
    return absl::StrContains(text, "cancel") && absl::StrContains(text, "culprit") ? "bug" : "";
  });
  const Case smallest = isolated_runner.Shrink(c).smallest.c;
  EXPECT_EQ(CaseSize(smallest).ToString(), "0 nodes, 2 steps, 0 switches");
  EXPECT_EQ(smallest.threads.size(), 1);
  EXPECT_TRUE(smallest.faults.empty());
  EXPECT_THAT(smallest.earlier, ElementsAre(c.earlier[1]));
}

TEST(Minimizer, KeepsASeriesOfShapesWhileItCutsNodes) {
  // The bug needs a session that has a Softmax, and that gets a larger input than in its first run.
  RuleExaminer isolated_runner([](const Case& c) {
    std::vector<int64_t> sizes;
    c.ForEachStep([&](const Step& step) {
      if (!step.Is<RunStep>()) return;
      const ByName<CaseTensor>& inputs =
          step.inputs().empty() ? c.graphs.at("g").data : step.inputs();
      sizes.push_back(inputs.empty() ? 0 : inputs.begin()->second.type.elements());
    });
    const bool grows = sizes.size() > 1 && std::ranges::max(sizes) > sizes[0];
    return grows && FindNode(c, "Softmax") != nullptr ? "bug" : "";
  });
  const Case series = GraphCase(
      "g (float[n,6] x) => (y) { a = Tanh (x)  b = Transpose (a)  c = Softmax (b)  y = Neg (c) }",
      R"(data.g.x.shape = [20, 6]
      threads = [{ steps = [{ do = "compile", graph = "g", as = "s" }, { do = "run", session = "s" },
                            { do = "run", session = "s", inputs.x.shape = [9, 6] },
                            { do = "run", session = "s", inputs.x.shape = [30, 6] }] }])");
  const Case smallest = isolated_runner.Shrink(series).smallest.c;
  EXPECT_EQ(CaseSize(smallest).ToString(), "1 node, 3 steps, 0 switches");
  EXPECT_THAT(StoredData(smallest), ElementsAre());
  EXPECT_EQ(smallest.graphs.at("g").data.at("x0").type.elements(), 1);
  EXPECT_EQ(smallest.threads[0][2].inputs().at("x0").type.elements(), 2);
  CaseRunner runner(BuiltinRegistry());
  ExpectSilence(runner, smallest);
}

TEST(CaseOfModel, KeepsLargeWeightsInFilesThatTravelWithTheCase) {
  Graph model = ParseGraph("g (float[N,40] x, float[40,40] w) => (y) { y = MatMul (x, w) }");
  const Tensor weights = Floats({40, 40}, std::vector<double>(1600, 0.5));
  model.values[model.inputs[1].value].constant = weights;
  model.inputs.pop_back();
  const ScratchFolder kept;
  {
    const AnonymousFile temporary = AnonymousFile::Create().value();
    const MadeInputs inputs{{{"x", {TensorType::Make(DType::kFloat32, {1, 40}).value()}}}};
    ASSERT_THAT(SaveCase(kept / "case.toml", CaseOfModel(model, inputs, temporary).value()),
                IsOk());
  }
  const Case c = LoadCase(kept / "case.toml").value();
  EXPECT_THAT(StoredData(c), ElementsAre("'w' (float[40,40])"));
  EXPECT_THAT(c.graphs.at("model").data.at("w").Stored(), IsOkAndHolds(weights));
}

TEST(CaseOfModel, DoesNotHoldTheRuntimeToAnExportersWrongRank) {
  const Graph model = ParseGraph("g (float[N] x) => (float[A,B] y) { y = Relu (x) }");
  const MadeInputs inputs{{{"x", {TensorType::Make(DType::kFloat32, {3}).value()}}}};
  CaseRunner runner(BuiltinRegistry());
  ExpectSilence(runner, CaseOfModel(model, inputs, AnonymousFile::Create().value()).value());
}

TEST(Triage, MovesAFailureThatNeedsNoTsanToAsan) {
  const Case wrong = GraphCase("g (float[1] x) => (float[1] y) { y = Relu (x) }", R"(
    threads = [{ steps = [{ do = "run", graph = "g", expect.y.values = [-1] }] }])");
  Triage triage(TemporaryFolder::Create().value(), {});
  const Crash crash = triage.Reproduce(wrong, {"tsan"}).value().value();
  ASSERT_EQ(crash.build.sanitizer, "tsan");
  const Triaged triaged = triage.Finish(crash, 1, [](const Case&) { return true; }).value();
  EXPECT_EQ(triaged.crash.build.sanitizer, "asan");
  EXPECT_EQ(triaged.failures, 1);
}

TEST(Triage, NamesTheKernelThatOutlastsTheTimeLimit) {
  const Case slow =
      GraphCase("g (float[1,64,200,200] x, float[64,64,9,9] w) => (y) { y = Conv (x, w) }",
                "runtime.kernels = 'reference'");
  Triage triage(TemporaryFolder::Create().value(), {.time = absl::Seconds(1)});
  EXPECT_EQ(triage.Reproduce(slow, {"asan"}).value().value().finding.signature,
            "hang: Conv (reference)");
}

}  // namespace
}  // namespace temper
