#include "fuzz/generator/graph/operator_survey.h"

#include <algorithm>

#include "fuzz/generator/graph/settings.h"
#include "repro/case/onnx/versions.h"

namespace temper {
namespace {

constexpr int kSurveyedNodes = 8;
constexpr int kSurveyAttempts = 400;
constexpr int64_t kMaxSurveyedElements = 160;
constexpr int kMaxSurveyWeight = 24;

int SurveyWeight(const GraphEditor& editor, const Registry& registry, const Generator& generator) {
  const int opset = editor.graph.opset, version = OnnxVersionOf(generator.op, opset);
  const OpDef* const def = registry.FindOp(generator.op);
  if (def == nullptr || version == 0) return 0;
  // A function lists no attributes or inputs of its own.
  const size_t choices = def->expand != nullptr ? 4 : def->attributes.size() + def->inputs.size();
  const bool is_at_a_change = opset == version || OnnxVersionOf(generator.op, opset + 1) != version;
  return static_cast<int>(std::max<size_t>(choices, 1)) * (is_at_a_change ? 4 : 1);
}

TensorType DrawSurveyedType(Random& random, const Generator& generator) {
  Dims dims(std::clamp(random.OneOf({1, 2, 2, 3, 3, 3, 4, 4, 4, 5}), generator.min_rank,
                       generator.max_rank));
  for (int64_t& dim : dims) dim = random.OneOf({1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12});
  while (SmallType(DType::kBool, dims).elements() > kMaxSurveyedElements) {
    if (int64_t& dim = random.Pick(dims); dim > 2) dim /= 2;
    if (dims.size() > 4 && dims[0] > 1) dims[0] = 1;
  }
  return SmallType(random.OneIn(3) ? DType::kFloat32 : random.Pick(kAllDTypes), dims);
}

bool AddSurveyedNode(GraphEditor& editor, const Generator& generator) {
  using enum FillRule;
  Random& random = editor.random();
  TensorType type = DrawSurveyedType(random, generator);
  for (int attempt = 0; attempt < 20 && !editor.Accepts(generator, type); ++attempt)
    type = type.With(random.Pick(kAllDTypes));
  const FillRule rule =
      random.OneOf({kUniform, kUniform, kUniform, kTies, kTies, kOffset, kWide, kVast, kSpecial});
  return editor.Accepts(generator, type) && TryEdit(editor, [&](GraphEditor& trial) {
           return trial.Append(generator.op, trial.AddInput(type, false, rule)) != kNoValue;
         });
}

Case SurveyCase(GraphEditor& editor) {
  CaseGraph source = editor.Finish();
  // The shapes come from the inference under test, so the case does not declare them.
  for (Port& output : source.graph.outputs) {
    if (output.declared) output.declared->dims.reset();
  }
  return {.expect = Expectation::kValid,
          .runtime = DrawRuntime(editor.random()),
          .graphs = {{"main", std::move(source)}},
          .threads = {{RunGraphStep{.graph = "main"}}}};
}

}  // namespace

Case DrawOperatorSurvey(const OperatorCatalog& catalog, uint64_t seed) {
  Random random(seed);
  const auto opset = static_cast<int>(random.Between(kMinOpset, kMaxOpset));
  GraphEditor editor({{.name = "g", .opset = opset}}, catalog, random);
  for (int attempt = 0, added = 0;
       (attempt < kSurveyAttempts || added == 0) && added < kSurveyedNodes && !editor.refused();
       ++attempt) {
    const Generator& generator = DrawAnyGenerator(catalog, random);
    if (random.Index(kMaxSurveyWeight) <
            SurveyWeight(editor, catalog.environment.registry, generator) &&
        AddSurveyedNode(editor, generator))
      ++added;
  }
  return SurveyCase(editor);
}

std::optional<Case> DrawSurveyOf(const Generator& generator, const OperatorCatalog& catalog,
                                 uint64_t seed) {
  Random random(seed);
  for (int attempt = 0; attempt < kMaxOpset; ++attempt) {
    const auto opset = static_cast<int>(random.Between(kMinOpset, kMaxOpset));
    GraphEditor editor({{.name = "g", .opset = opset}}, catalog, random);
    if (!AddSurveyedNode(editor, generator)) continue;
    if (!editor.refused()) AddSurveyedNode(editor, generator);
    return SurveyCase(editor);
  }
  return std::nullopt;
}

}  // namespace temper
