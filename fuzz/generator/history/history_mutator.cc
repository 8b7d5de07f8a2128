#include "fuzz/generator/history/history_mutator.h"

#include <algorithm>
#include <utility>

#include "fuzz/generator/blocks/block_cases.h"
#include "fuzz/generator/graph/forks.h"
#include "fuzz/generator/graph/growth.h"
#include "fuzz/generator/graph/settings.h"
#include "fuzz/generator/history/coincidences.h"
#include "fuzz/generator/history/near_misses.h"
#include "fuzz/generator/history/series.h"
#include "fuzz/generator/history/symbolic_graphs.h"
#include "fuzz/generator/history/twins.h"
#include "fuzz/generator/rewrite/rewrites.h"

namespace temper {
namespace {

// The shares of the valid graph cases. A series costs about four cases, and a memory check twenty.
constexpr int kSeriesOneIn = 8;
constexpr int kSymbolicOneIn = 14;
constexpr int kBlockOneIn = 6;
constexpr int kTwinsOneIn = 8;
constexpr int kNearChainOneIn = 3;
constexpr int kMemoryCheckOneIn = 200;

// A series opens inputs, and the case's descendants inherit that. Without this, few graphs would
// have their first plan built when they are compiled.
void CloseInputs(CaseGraph& source) {
  for (Port& input : source.graph.inputs) {
    if (const auto data = source.data.find(input.name); data != source.data.end())
      input.declared = DeclaredType::Exactly(data->second.type);
  }
}

CaseGraph FinishTwins(GraphEditor& editor) {
  CaseGraph source = editor.Finish();
  for (Port& output : source.graph.outputs) output.declared->dims.reset();
  OmitUnreadOutputs(source.graph, editor.random());
  return source;
}

// Makes one change that may forbid a fusion.
bool MissNarrowly(GraphEditor& editor, const Registry& registry) {
  Random& random = editor.random();
  if (random.OneIn(2)) return ChangeWiring(editor);
  return ChangeIntoTwin(editor, registry,
                        random.OneIn(3) ? TwinRespect::kAny : TwinRespect::kAttributes);
}

}  // namespace

bool HasSymbolicGraph(const Case& c) {
  return std::ranges::any_of(c.graphs, [](const auto& entry) {
    return IsSymbolic(entry.second.graph) || IsRewritten(entry.second.graph);
  });
}

Case HistoryMutator::Extend(Case c, uint64_t seed) const {
  if (!c.is_valid() || c.large || c.graphs.size() != 1 || c.IsWorkload()) return c;
  // The other mutator has had the same seed.
  Random random(~seed);
  CaseGraph& source = c.graphs.begin()->second;
  if (!source.differentiated) {
    if (random.OneIn(kSymbolicOneIn)) return GenerateSymbolic(random.Bits());
    if (random.OneIn(kBlockOneIn)) return GenerateBlock(random.Bits());
    if (random.OneIn(kTwinsOneIn)) return GenerateTwins(random.Bits());
    if (random.OneIn(kNearChainOneIn)) return GenerateNearChain(random.Bits());
    if (random.OneIn(kMemoryCheckOneIn)) return GenerateMemoryCheck(random.Bits());
  }
  if (random.OneIn(kSeriesOneIn) && AddSeries(c, graphs_.catalog(), random)) return c;
  if (c.threads[0].size() == 1 && random.OneIn(3)) CloseInputs(source);
  return c;
}

Case HistoryMutator::GenerateSymbolic(uint64_t seed) const {
  Random random(seed);
  Case c{.expect = Expectation::kValid, .runtime = DrawRuntime(random)};
  c.graphs["main"] = DrawSymbolicGraph(static_cast<int>(random.Between(2, 6)), random);
  TEMPER_CHECK(AddSeries(c, graphs_.catalog(), random));
  return c;
}

GraphEditor HistoryMutator::DrawFewNodes(Random& random) const {
  const Generator& featured = DrawAnyGenerator(graphs_.catalog(), random);
  GraphEditor editor({{.name = "g", .opset = DrawOpset(random, featured.op)}}, graphs_.catalog(),
                     random);
  if (random.OneIn(2)) {
    TryEdit(editor, [&](GraphEditor& trial) {
      return trial.Append(featured.op, DrawSubject(trial, featured)) != kNoValue;
    });
  }
  const size_t nodes = random.OneOf({1, 1, 2, 3});
  while (editor.graph.nodes.size() < nodes && !editor.refused())
    TryEdit(editor, random.OneOf({AddNode, AddNode, AddNode, AddChain}));
  return editor;
}

Case HistoryMutator::GenerateTwins(uint64_t seed) const {
  Random random(seed);
  const Registry& registry = graphs_.catalog().environment.registry;
  // Few nodes have several outputs, optional inputs or rare kinds of attribute, so most
  // cases choose the respect first, and then a node that has it.
  using enum TwinRespect;
  const TwinRespect respect =
      random.OneIn(3)
          ? kAny
          : random.OneOf({kAttributes, kAttributes, kInputs, kOutputs, kWeightUse, kWeightUse});
  GraphEditor editor =
      respect == kAny ? DrawFewNodes(random) : DrawNodeWith(respect, graphs_.catalog(), random);
  if (editor.refused() || editor.graph.nodes.empty()) return graphs_.Generate(seed);
  Case c{.expect = Expectation::kEither, .runtime = DrawRuntime(random)};
  DrawCacheCapacities(c.runtime, random);
  const bool eager = random.OneIn(3);
  Steps steps = {CompileStep{.graph = "main", .as = "s"}};
  const RunStep run{.session = "s", .doubtful = true, .eager = eager};
  if (GraphEditor other = editor; random.OneIn(4) && ChangeIntoTwin(other, registry)) {
    c.graphs["twin"] = FinishTwins(other);
    steps.emplace_back(CompileStep{.graph = "twin", .as = "t"});
    steps.emplace_back(RunStep{.session = "t", .doubtful = true, .eager = eager});
  } else {
    for (int64_t twins = respect == kWeightUse ? 5 : random.Between(1, 3); twins > 0; --twins)
      AddTwin(editor, registry, respect);
  }
  steps.emplace_back(run);
  c.graphs["main"] = FinishTwins(editor);
  c.threads = {std::move(steps)};
  return c;
}

Case HistoryMutator::GenerateNearChain(uint64_t seed) const {
  Random random(seed);
  GraphEditor editor({{.name = "g", .opset = DrawOpset(random, "Conv")}}, graphs_.catalog(),
                     random);
  if (!TryEdit(editor, AddChainToMiss) || editor.refused()) return graphs_.Generate(seed);
  if (random.OneIn(2)) MergeExtents(editor);
  // A fusion that suits the first run's shapes may be wrong for those of a later one.
  const bool is_series = random.OneIn(5);
  for (int changes = is_series ? random.OneOf({0, 0, 1}) : random.OneOf({0, 1, 1, 1, 1, 1, 2});
       changes > 0; --changes)
    MissNarrowly(editor, graphs_.catalog().environment.registry);
  Case c{.expect = Expectation::kEither, .runtime = DrawRuntime(random)};
  c.graphs["main"] = FinishTwins(editor);
  c.threads = {
      {CompileStep{.graph = "main", .as = "s"}, RunStep{.session = "s", .doubtful = true}}};
  if (!is_series || !AddSeries(c, graphs_.catalog(), random)) return c;
  RunStep first = *c.threads[0][1].If<RunStep>();
  first.doubtful = true;
  c.threads[0][1] = std::move(first);
  return c;
}

Case HistoryMutator::GenerateBlock(uint64_t seed) const {
  Random random(seed);
  if (random.OneIn(2)) return DrawBlockCase(static_cast<int>(random.Between(3, 6)), random);
  Case c = DrawBlockCase(/*runs=*/1, random);
  GraphEditor editor(c.graphs.at("main"), graphs_.catalog(), random);
  if (random.OneIn(2) || !editor.Analyze()) return c;
  if (random.OneIn(2)) MergeExtents(editor);
  if (!MissNarrowly(editor, graphs_.catalog().environment.registry)) return c;
  c.expect = Expectation::kEither;
  c.graphs["main"] = FinishTwins(editor);
  c.threads[0].back() = RunStep{.session = "s", .doubtful = true};
  return c;
}

Case HistoryMutator::GenerateMemoryCheck(uint64_t seed) const {
  Random random(seed);
  Case c;
  if (random.OneIn(2)) {
    c = GenerateSymbolic(random.Bits());
  } else {
    GraphEditor editor = DrawFewNodes(random);
    if (!editor.refused() && random.OneIn(2)) TryEdit(editor, AddFork);
    c = {.expect = Expectation::kValid, .graphs = {{"main", editor.Finish()}}};
    if (!AddSeries(c, graphs_.catalog(), random)) c = GenerateSymbolic(random.Bits());
  }
  c.runtime.threads = random.OneOf({1, 1, 2});
  c.runtime.guard = CaseRuntime::Guard::kOff;
  c.runtime.max_plans = random.OneOf<int64_t>({0, 1, 1, 2, 2, c.runtime.max_plans});
  c.check_memory = true;
  // One more session is compiled and dropped in each cycle, or else its nodes run in eager mode.
  if (random.OneIn(2)) {
    c.threads[0].emplace_back(RunStep{.session = "s", .doubtful = true, .eager = true});
  } else {
    c.threads[0].emplace_back(RunStep{.session = "s", .doubtful = true, .fresh = true});
  }
  return c;
}

}  // namespace temper
