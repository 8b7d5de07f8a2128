#include "fuzz/generator/mixed/mixed_cases.h"

#include <array>

#include "fuzz/generator/graph/encodings.h"
#include "fuzz/generator/graph/settings.h"
#include "fuzz/generator/mixed/mixed_writer.h"

namespace temper {

Case DrawMixedCase(const OperatorCatalog& catalog, uint64_t seed) {
  Random random(seed);
  MixedWriter writer(catalog, random.OneOf({13, 16, 17, 18, 20, 21, 21, 21, 24, kMaxOpset}),
                     /*runs=*/random.OneOf({1, 1, 2, 3}), random);
  // Nodes of one family are the most likely to read each other's results.
  const auto draw_family = [&] {
    return random.OneOf({AddSequenceNodes, AddSequenceNodes, AddSequenceNodes, AddOptionalNodes,
                         AddStringNodes, AddStringNodes, AddStringNodes, AddMlNodes});
  };
  const auto featured = draw_family();
  for (const int64_t nodes = random.Between(2, 12); writer.nodes() < nodes;)
    (random.OneIn(3) ? draw_family() : featured)(writer);
  Case c = std::move(writer).Finish();
  c.runtime = DrawRuntime(random);
  c.encoding = DrawEncoding(random);
  return c;
}

void DrawMixedWorkload(Case& c, const OperatorCatalog& catalog, Random& random) {
  Case alone;
  while (!alone.is_valid()) alone = DrawMixedCase(catalog, random.Bits());
  c.graphs = std::move(alone.graphs);
  c.threads = {{CompileStep{.graph = "main", .as = "s"}, RunStep{.session = "s", .as = "r"}}, {}};
  for (const Step& step : alone.threads[0]) {
    if (!step.is_run()) continue;
    const std::string future = absl::StrCat("f", c.threads[1].size());
    c.threads[1].emplace_back(SubmitStep{{.seed = step.seed(), .inputs = step.inputs()},
                                         /*session=*/"s",
                                         /*as=*/future});
    if (random.OneIn(6)) c.threads[0].emplace_back(CancelStep{.future = future});
    c.threads[1].emplace_back(WaitStep{.future = future});
  }
  if (random.OneIn(2)) c.threads[0].emplace_back(DropStep{{HandleKind::kSession, "s"}});
  c.threads[random.Index(2)].emplace_back(ReadStep{{HandleKind::kResult, "r"}});
}

std::span<const std::string_view> MixedOperators() {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"ConcatFromSequence",     "Optional",
                                       "OptionalGetElement",     "OptionalHasElement",
                                       "RegexFullMatch",         "SequenceAt",
                                       "SequenceConstruct",      "SequenceEmpty",
                                       "SequenceErase",          "SequenceInsert",
                                       "SequenceLength",         "SequenceMap",
                                       "SplitToSequence",        "StringConcat",
                                       "StringNormalizer",       "StringSplit",
                                       "TfIdfVectorizer",        "ai.onnx.ml.ArrayFeatureExtractor",
                                       "ai.onnx.ml.Binarizer",   "ai.onnx.ml.LabelEncoder",
                                       "ai.onnx.ml.TreeEnsemble"});
  return kNames;
}

}  // namespace temper
