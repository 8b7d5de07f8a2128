// Checks the fingerprints of attributes, and the graphs that GraphBuilder makes.

#include <array>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"

#include "repro/run/standalone/value_checks.h"
#include "runtime/base/limits.h"
#include "runtime/graph/builder.h"

namespace temper::value_checks {
namespace {

// An attribute as a few small numbers. Two recipes are equal exactly if their attributes are.
struct AttributeRecipe {
  static constexpr auto kKinds = std::to_array<std::pair<AttributeKind, std::string_view>>(
      {{AttributeKind::kInt, "int"},
       {AttributeKind::kFloat, "float"},
       {AttributeKind::kString, "string"},
       {AttributeKind::kInts, "ints"},
       {AttributeKind::kFloats, "floats"},
       {AttributeKind::kTensor, "tensor"},
       {AttributeKind::kStrings, "strings"},
       {AttributeKind::kGraph, "graph"}});
  // These resemble each other in their bits or their values.
  static constexpr std::array<int64_t, 4> kInts = {0, 1, int64_t{1} << 32, -1};
  static constexpr std::array kFloats = {0.0F, -0.0F, 1.0F, 1.0000001F};

  static AttributeRecipe Draw(Random& random, AttributeKind kind) {
    using enum AttributeKind;
    const bool is_list = kind == kInts || kind == kFloats || kind == kStrings;
    const int parts = kind == kGraph ? 5 : kind == kTensor ? 3 : 1;
    AttributeRecipe recipe{kind, std::vector<int>(is_list ? random.Index(4) : parts)};
    for (int& choice : recipe.choices) choice = random.Index(4);
    return recipe;
  }

  Tensor MakeTensor() const {
    const std::array<Dims, 4> shapes = {{{2}, {1, 2}, {2, 1}, {2, 1, 1}}};
    const std::array dtypes = {DType::kInt8, DType::kUint8, DType::kInt32, DType::kFloat32};
    const TensorType type = TensorType::Make(dtypes[choices[0]], shapes[choices[1]]).value();
    std::vector<std::byte> bytes(type.bytes());
    bytes.back() = static_cast<std::byte>(choices[2]);
    return Tensor::FromBytes(type, bytes).value();
  }

  Subgraph MakeGraph() const {
    const std::array<std::vector<std::string>, 4> operands = {
        {{"x", "w"}, {"w", "x"}, {"x", "x"}, {"x", "", "w"}}};
    return std::make_shared<const Graph>(
        GraphBuilder(kMaxOpset)
            .AddUntypedInput("x")
            .AddConstant("w", Tensor::From<int64_t>({}, {kInts[choices[0]]}).value())
            .AddNode(std::string(kSimilarTexts[choices[1]]), operands[choices[2]], {"y"},
                     {{"alpha", kFloats[choices[3]]}})
            .AddOutput(choices[4] % 2 == 0 ? "y" : "x",
                       DeclaredType{choices[4] < 2 ? DType::kInt8 : DType::kBool})
            .Build());
  }

  template <typename T>
  std::vector<T> ListOf(const auto& table) const {
    std::vector<T> list;
    list.reserve(choices.size());
    for (const int choice : choices) list.emplace_back(table[choice]);
    return list;
  }

  Attribute Make() const {
    if (kind == AttributeKind::kInt) return kInts[choices[0]];
    if (kind == AttributeKind::kFloat) return kFloats[choices[0]];
    if (kind == AttributeKind::kString) return std::string(kSimilarTexts[choices[0]]);
    if (kind == AttributeKind::kInts) return ListOf<int64_t>(kInts);
    if (kind == AttributeKind::kFloats) return ListOf<float>(kFloats);
    if (kind == AttributeKind::kStrings) return ListOf<std::string>(kSimilarTexts);
    if (kind == AttributeKind::kTensor) return MakeTensor();
    return MakeGraph();
  }

  bool operator==(const AttributeRecipe&) const = default;

  AttributeKind kind = AttributeKind::kInt;
  std::vector<int> choices;
};

}  // namespace

void CheckAttributes(CallChecker& checker) {
  using Recipes = std::map<std::string_view, AttributeRecipe>;
  const auto add_to = [&](Recipes& recipes) {
    const auto& [kind, name] = checker.random.Pick(AttributeRecipe::kKinds);
    AttributeRecipe& recipe = recipes[checker.random.Pick(kSimilarTexts)];
    recipe = AttributeRecipe::Draw(checker.random, kind);
    checker.Expect(KindOf(recipe.Make()) == kind && Name(kind) == name, "KindOf");
    return &recipe;
  };
  Recipes first;
  if (checker.random.OneIn(2)) add_to(first);
  AttributeRecipe& edited = *add_to(first);
  Recipes second = first;
  checker.subject = absl::StrCat("an attribute of the kind ", Name(edited.kind));
  const int edit = checker.random.Index(5);
  if (edit == 0) add_to(second);
  if (edit == 1) edited = AttributeRecipe::Draw(checker.random, edited.kind);
  if (edit == 2) second = {{checker.random.Pick(kSimilarTexts), edited}};
  if (edit > 2 && !edited.choices.empty())
    checker.random.Pick(edited.choices) = checker.random.Index(4);
  const auto fingerprint = [](const Recipes& recipes) {
    Attributes attributes;
    for (const auto& [name, recipe] : recipes) attributes.emplace(name, recipe.Make());
    return Fingerprint(attributes);
  };
  checker.Expect((fingerprint(first) == fingerprint(second)) == (first == second), "Fingerprint");
}

void CheckBuilder(CallChecker& checker) {
  const auto draw_names = [&] {
    std::vector<std::string> names(checker.random.Between(1, 3));
    for (std::string& name : names) name = checker.random.OneOf({"", "x", "w", "y", "z"});
    return names;
  };
  const std::vector<std::string> inputs = draw_names(), outputs = draw_names();
  const std::string name = checker.random.OneOf({"", "n"});
  const std::string attribute = checker.random.OneOf({"a", "_a", "__a", "a__"});
  checker.subject = absl::StrCat("a node from (", absl::StrJoin(inputs, ","), ") to (",
                                 absl::StrJoin(outputs, ","), ")");
  const Tensor weight = Tensor::From<float>({2}, {1, 2}).value();
  const DeclaredType type = DeclaredType::Exactly(weight.type());
  const bool is_weight_first = checker.random.OneIn(2);
  GraphBuilder builder(kMinOpset, "g");
  builder.AddNode("Op", inputs, outputs, {{attribute, 1.0F}}, name).AddConstant("w", weight);
  if (is_weight_first) builder.AddOptionalInput("w", type);
  builder.AddInput("x", type).AddOutput("y");
  if (!is_weight_first) builder.AddOptionalInput("w", type);
  Graph graph = builder.Build();
  if (!checker.Expect(graph.name == "g" && graph.opset == kMinOpset && graph.nodes.size() == 1 &&
                          graph.inputs.size() == 1 && graph.optional_inputs.size() == 1 &&
                          graph.outputs.size() == 1 && builder.Build().values.empty(),
                      "GraphBuilder::Build"))
    return;
  const Port optional = graph.optional_inputs[0];
  checker.Expect(optional.position == (is_weight_first ? 0 : 1) && optional.declared == type &&
                     graph.values[optional.value].constant.buffer().data == weight.buffer().data &&
                     graph.NameOf(graph.inputs[0].value) == "x" && !graph.outputs[0].declared,
                 "GraphBuilder::AddOptionalInput");
  const Node& node = graph.nodes[0];
  for (size_t i = 0; i < 4; ++i) {
    checker.Expect(graph.NameOf(node.input(i)) == (i < inputs.size() ? inputs[i] : "") &&
                       graph.NameOf(node.output(i)) == (i < outputs.size() ? outputs[i] : ""),
                   "GraphBuilder::AddNode");
  }
  const bool is_internal = attribute == "__a";
  checker.Expect(IsInternalAttribute(attribute) == is_internal &&
                     node.attributes.empty() == is_internal && node.name == name &&
                     node.own_inputs() == inputs.size() && node.epilogue.empty(),
                 "GraphBuilder::AddNode");
  std::string label = name;
  for (const std::string& output : outputs) label = label.empty() ? output : label;
  const absl::Status error = graph.ErrorAt(node, Invalid("cause"));
  checker.Expect(graph.NameOf(node) == label && absl::IsInvalidArgument(error) &&
                     error.message() == graph.Describe(node) + ": cause" &&
                     DetailsOf(error).node == label && DetailsOf(error).outer_op == "Op" &&
                     graph.ErrorAt(node, absl::OkStatus()).ok() &&
                     DetailsOf(graph.WithNode(node, Invalid("cause"))).op == "Op",
                 "Graph::ErrorAt");
  const ValueId added = graph.AddConstant("c", weight);
  checker.Expect(graph.NameOf(added) == "c" && graph.values[added].type == weight.type() &&
                     graph.NameOf(added + 1).empty() && graph.AddValue({}) == added + 1,
                 "Graph::AddConstant");
}

}  // namespace temper::value_checks
