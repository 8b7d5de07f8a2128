#include "fuzz/generator/extreme/extreme_cases.h"

#include <algorithm>
#include <array>
#include <utility>

#include "fuzz/generator/extreme/extreme_shapes.h"
#include "fuzz/generator/extreme/extreme_structures.h"
#include "fuzz/generator/graph/settings.h"
#include "fuzz/generator/training/training_mutator.h"
#include "fuzz/generator/workload/schedule_mutator.h"
#include "fuzz/generator/workload/steps/runtimes.h"
#include "kernels/testing/custom.h"

namespace temper {
namespace {

// How often each kind is drawn, by ExtremeCases::Use. A costly kind is rare, so that all together
// take about a twentieth of a fuzzer's time. Ranks mean nothing to a workload's oracles.
struct ExtremeShare {
  ExtremeCases::Kind kind;
  std::array<int, 3> by_use;
};
constexpr auto kExtremeShares = std::to_array<ExtremeShare>({
    {ExtremeCases::Kind::kLongChain, {12, 8, 20}},
    {ExtremeCases::Kind::kWideFan, {32, 24, 28}},
    {ExtremeCases::Kind::kDeepNest, {16, 10, 16}},
    {ExtremeCases::Kind::kManyPlans, {4, 2, 4}},
    {ExtremeCases::Kind::kHighestRank, {40, 60, 0}},
    {ExtremeCases::Kind::kHighRankNode, {60, 70, 0}},
    {ExtremeCases::Kind::kVastAxisNode, {10, 2, 0}},
    {ExtremeCases::Kind::kVastAxis, {6, 2, 8}},
    {ExtremeCases::Kind::kMillionElements, {1, 0, 1}},
    {ExtremeCases::Kind::kVastAndEmpty, {20, 20, 8}},
});

}  // namespace

ExtremeCases::ExtremeCases(std::shared_ptr<const Registry> registry, Use use)
    : use_(use),
      runtime_(Runtime::Create(std::move(registry), {.threads = 1, .engine = Placement::kInline})
                   .value()),
      catalog_{GeneratorsUnderTest(), runtime_->environment()} {}

std::optional<CaseGraph> ExtremeCases::DrawAnyNode(Kind kind, Random& random) const {
  // This scale admits the vast axis twice over.
  constexpr int64_t kVastScale = 34;
  const Generator& generator = DrawAnyGenerator(catalog_, random);
  const bool differentiates = use_ == Use::kGradient, is_vast = kind == Kind::kVastAxisNode;
  if (differentiates && catalog_.environment.registry.FindGradient(generator.op) == nullptr)
    return std::nullopt;
  // Temper's own generators get ranks beyond their range, unless the operator narrows that range. A
  // node may add a few axes of its own.
  const Generator* const own = FindGenerator(builtin_, generator.op);
  Generator widened = generator;
  if (!is_vast && own != nullptr && own->draw == generator.draw && generator.min_rank <= 2 &&
      generator.max_rank >= Generator().max_rank)
    widened.max_rank = kMaxRank - 3;
  const int lowest = std::max(is_vast ? 1 : Generator().max_rank + 1, generator.min_rank);
  if (lowest > widened.max_rank) return std::nullopt;
  const auto rank = static_cast<int>(random.Between(lowest, widened.max_rank));
  const TensorType type = SmallType(
      DType::kFloat32, is_vast ? DrawVastAxis(random, rank, 16) : DrawManyAxes(random, rank));

  const int opset = DrawOpset(random, generator.op, differentiates ? kMinGradientOpset : kMinOpset);
  GraphEditor editor({{.name = "g", .opset = opset}}, catalog_, random, is_vast ? kVastScale : 1);
  if (!editor.Accepts(widened, type)) return std::nullopt;
  const ValueId subject = editor.AddInput(type, false);
  NodeDraft draft = editor.Draft(subject);
  // A case spells a literal out, so a vast one would not fit.
  const auto is_long = [](const DraftInput& input) {
    return input.literal.present() && input.literal.elements() > kMaxGeneratedElements;
  };
  if (!generator.draw(draft) || std::ranges::any_of(draft.inputs, is_long) ||
      (editor.Append(generator.op, draft, subject) == kNoValue && !editor.refused()))
    return std::nullopt;
  if (differentiates) return TrainingMutator::GradientCase(editor, {}).graphs.begin()->second;
  // These shapes come from the inference under test, so the case must not declare them.
  CaseGraph source = editor.Finish();
  for (Port& output : source.graph.outputs) {
    if (output.declared) output.declared->dims.reset();
  }
  return source;
}

CaseGraph ExtremeCases::DrawGraph(Kind kind, Random& random) const {
  GraphSketch sketch(random, use_ == Use::kGradient);
  const int few = 1 + random.Index(3);
  switch (kind) {
    case Kind::kLongChain:
      SketchLongChain(sketch);
      break;
    case Kind::kWideFan:
      SketchWideFan(sketch);
      break;
    case Kind::kDeepNest:
      SketchDeepNest(sketch);
      break;
    case Kind::kManyPlans:
      SketchManyPlans(sketch);
      break;
    case Kind::kHighestRank:
      SketchAxisOperators(sketch, DrawManyAxes(random, kMaxRank - random.OneOf({0, 0, 1, 3, 5})),
                          few);
      break;
    case Kind::kHighRankNode:
    case Kind::kVastAxisNode:
      for (;;) {
        if (std::optional<CaseGraph> source = DrawAnyNode(kind, random)) return *std::move(source);
      }
    case Kind::kVastAxis:
      SketchAxisOperators(sketch, DrawVastAxis(random, few, 16), 1 + random.Index(2));
      break;
    case Kind::kMillionElements:
      SketchAxisOperators(sketch, DrawVastAxis(random, 1, 20), 1);
      break;
    case Kind::kVastAndEmpty: {
      Dims dims = DrawVastAxis(random, few, random.OneOf({31, 32}));
      dims.insert(dims.begin() + random.Between(0, few), 0);
      SketchAxisOperators(sketch, std::move(dims), 1 + random.Index(3));
    }
  }
  return sketch.Finish();
}

Case ExtremeCases::Generate(Kind kind, Random& random) const {
  constexpr const char* kGraph = "main";
  Case c{.expect = Expectation::kValid, .large = true};
  c.runtime = use_ == Use::kWorkload ? DrawWorkloadRuntime(random) : DrawRuntime(random);
  if (!random.OneIn(4)) c.runtime.tuning = {};
  // Only without guard pages is there a memory plan, which these two kinds strain.
  if ((kind == Kind::kLongChain || kind == Kind::kWideFan) && !random.OneIn(4))
    c.runtime.guard = CaseRuntime::Guard::kOff;
  c.graphs.emplace(kGraph, DrawGraph(kind, random));
  c.threads = {{RunGraphStep{.graph = kGraph}}};
  if (use_ != Use::kWorkload) return c;
  c.schedule = DrawSchedule(random);
  c.threads = {{CompileStep{.graph = kGraph, .as = "s"}, RunStep{.session = "s"}},
               {RunStep{.session = "s", .seed = 1}}};
  return c;
}

Case ExtremeCases::Generate(uint64_t seed) const {
  Random random(seed);
  std::vector<Kind> kinds;
  for (const auto& [kind, by_use] : kExtremeShares)
    kinds.insert(kinds.end(), by_use[static_cast<size_t>(use_)], kind);
  return Generate(random.Pick(kinds), random);
}

}  // namespace temper
