#include "fuzz/generator/history/near_misses.h"

#include <algorithm>
#include <utility>

#include "fuzz/generator/graph/growth.h"
#include "fuzz/generator/graph/quantized_chains.h"
#include "fuzz/generator/graph/transformer_chains.h"
#include "runtime/tensor/convert.h"

namespace temper {
namespace {

// Makes one change at one input of one node. Each change returns false if it does not apply.
class WiringChanger {
 public:
  explicit WiringChanger(GraphEditor& editor)
      : editor_(editor),
        graph_(editor.graph),
        random_(editor.random()),
        old_nodes_(graph_.nodes.size()),
        index_(random_.Index(old_nodes_)),
        input_(random_.Index(std::max<size_t>(node().inputs.size(), 1))),
        operand_(node().input(input_)),
        result_(node().outputs[0]) {}

  bool Change() {
    using Self = WiringChanger;
    if (operand_ == kNoValue || editor_.PinnedValues()[result_]) return false;
    const auto change = random_.OneOf(
        {&Self::SwapOperands, &Self::SwapOperands, &Self::ChangeArithmetic, &Self::ReadAnother,
         &Self::ReadAnother, &Self::ReadAnother, &Self::ReadSibling, &Self::AddUse, &Self::AddUse,
         &Self::ChangeShape, &Self::ChangeShape, &Self::ChangeShape, &Self::ChangeConstant,
         &Self::ChangeConstant, &Self::InsertNode, &Self::Redraw, &Self::Bypass,
         &Self::ChangeAllDTypes});
    return (this->*change)() && !editor_.refused();
  }

 private:
  Node& node() const { return graph_.nodes[index_]; }
  bool IsFree(size_t input) const {
    return node().input(input) != kNoValue && !editor_.IsPinnedInput(node(), input);
  }
  bool Read(ValueId id) {
    node().inputs[input_] = id;
    return id != kNoValue && id != operand_;
  }
  // Gives `id` the uses that the node's result had before this change.
  bool ReplaceResult(ValueId id) {
    if (id == kNoValue) return false;
    for (Node& reader : std::span(graph_.nodes).first(old_nodes_))
      std::ranges::replace(reader.inputs, result_, id);
    editor_.SetOutput(result_, false);
    return true;
  }
  bool ReplaceNode(ValueId id) {
    if (node().outputs.size() > 1 || !ReplaceResult(id)) return false;
    graph_.nodes.erase(graph_.nodes.begin() + static_cast<int64_t>(index_));
    return !graph_.nodes.empty();
  }
  // Returns the data of an operand that no node computes.
  std::optional<CaseTensor> DataOfOperand() const {
    const Value& value = graph_.values[operand_];
    if (value.constant.present())
      return CaseTensor{.type = *value.type, .literal = value.constant, .constant = true};
    const auto found = editor_.data.find(value.name);
    return found == editor_.data.end() ? std::nullopt : std::optional(found->second);
  }
  ValueId AddInputLike(ValueId id) {
    const TensorType type = editor_.TypeOf(id);  // Adding a value moves the others.
    return editor_.AddInput(type, false);
  }
  ValueId AddInputOf(CaseTensor tensor) {
    const ValueId id = editor_.AddInput(tensor.type, tensor.constant);
    editor_.data.at(graph_.values[id].name) = std::move(tensor);
    return id;
  }

  bool SwapOperands() {
    const size_t other = std::max<size_t>(input_, 1);
    if (!IsFree(0) || !IsFree(other)) return false;
    std::swap(node().inputs[0], node().inputs[other]);
    return true;
  }

  bool ChangeArithmetic() {
    constexpr std::array kOps = {"Add", "Sub", "Mul", "Div", "Sum"};
    if (std::ranges::count(kOps, node().op) == 0 || !IsFloat(editor_.TypeOf(result_).dtype()))
      return false;
    node().op = random_.Pick(kOps);
    if (random_.OneIn(2)) std::ranges::reverse(node().inputs);
    if (node().op == "Sum" && random_.OneIn(2)) node().inputs.push_back(AddInputLike(result_));
    return true;
  }

  // Reads a new input, or an earlier value, which mostly has the operand's type.
  bool ReadAnother() {
    if (!IsFree(input_)) return false;
    const TensorType type = editor_.TypeOf(operand_);
    std::vector<ValueId> others = node().inputs;
    for (const Node& earlier : std::span(graph_.nodes).first(index_))
      others.insert(others.end(), {earlier.input(0), earlier.outputs[0]});
    const bool any_shape = random_.OneIn(4);
    std::erase_if(others, [&](ValueId id) {
      return id == kNoValue || id == operand_ || (!any_shape && editor_.TypeOf(id) != type);
    });
    return Read(others.empty() || random_.OneIn(3) ? AddInputLike(operand_) : random_.Pick(others));
  }

  // Reads a copy of an earlier node, which shares its weights. Two patterns then meet in one node.
  bool ReadSibling() {
    if (index_ == 0 || !IsFree(input_)) return false;
    Node sibling = graph_.nodes[random_.OneIn(2) ? index_ - 1 : random_.Index(index_)];
    if (sibling.input(0) == kNoValue || editor_.IsPinnedInput(sibling, 0)) return false;
    sibling.inputs[0] = AddInputLike(sibling.inputs[0]);
    return Read(editor_.Append(std::move(sibling)));
  }

  bool AddUse() {
    if (random_.OneIn(2)) return editor_.Append("Neg", operand_) != kNoValue;
    editor_.SetOutput(operand_, true);
    return true;
  }

  // Gives an input or a constant any shape whose extents are 1 or those of the node's result.
  bool ChangeShape() {
    std::optional<CaseTensor> tensor = DataOfOperand();
    if (!tensor || !IsFree(input_)) return false;
    Dims full = editor_.TypeOf(result_).dims();
    if (full.empty() || random_.OneIn(6)) full.insert(full.begin(), random_.Between(1, 2));
    // The result grows where the other operand is broadcast.
    if (random_.OneIn(4)) std::ranges::replace(full, 1, random_.Pick(full) + random_.Index(2));
    Dims dims(full.begin() + random_.Index(full.size()), full.end());
    const int kept = random_.Index(dims.size()), kept_one_in = random_.OneOf({2, 100});
    for (int axis = 0; axis < std::ssize(dims); ++axis) {
      if (axis != kept && !random_.OneIn(kept_one_in)) dims[axis] = 1;
    }
    const absl::StatusOr<TensorType> type = TensorType::Make(tensor->type.dtype(), dims);
    if (!type.ok() || *type == tensor->type || type->elements() > kMaxGeneratedElements)
      return false;
    // A number stays the first element, as which a careless match would read it.
    if (const std::vector<double> old = ToDoubles(tensor->literal); !old.empty()) {
      std::vector<double> values(type->elements(), 2 * old[0]);
      if (!values.empty()) values[0] = old[0];
      tensor->literal = FromDoubles(*type, values).value();
    }
    tensor->type = *type;
    return Read(AddInputOf(*std::move(tensor)));
  }

  // Turns a constant into an input, changes a number, or moves a factor within a shape.
  bool ChangeConstant() {
    std::optional<CaseTensor> tensor = DataOfOperand();
    if (!tensor) return false;
    std::vector<double> values = ToDoubles(tensor->literal);
    if (values.empty() || random_.OneIn(4)) {
      tensor->constant = !tensor->constant;
      return Read(AddInputOf(*std::move(tensor)));
    }
    double& value = random_.Pick(values);
    if (editor_.RoleOf(node().op, input_) == Role::kShape && !IsFloat(tensor->type.dtype())) {
      double& other = random_.Pick(values);
      random_.OneIn(2) ? std::swap(value, other) : void(other *= std::exchange(value, 1));
    } else if (IsFree(input_)) {
      value = random_.OneOf({0.0, 0.5, 1.0, 2.0, 3.0, -value, value * 1.001});
    }
    tensor->literal = FromDoubles(tensor->type, values).value();
    return Read(AddInputOf(*std::move(tensor)));
  }

  // Inserts one of the graph's own operators, or one that is often fused.
  bool InsertNode() {
    const std::string op = random_.OneIn(2)
                               ? random_.Pick(graph_.nodes).op
                               : random_.OneOf({"Add", "Mul", "BatchNormalization", "Relu", "Clip",
                                                "Gelu", "LeakyRelu", "Transpose", "Identity"});
    return ReplaceResult(editor_.Append(op, result_));
  }

  bool Redraw() { return ReplaceNode(editor_.Append(std::string(node().op), node().inputs[0])); }
  bool Bypass() { return IsFree(input_) && ReplaceNode(operand_); }

  bool ChangeAllDTypes() {
    if (!random_.OneIn(3)) return false;
    const DType dtype = random_.OneOf({DType::kFloat16, DType::kFloat64});
    const auto convert = [&](Tensor& tensor) {
      if (tensor.present() && tensor.dtype() == DType::kFloat32)
        tensor = FromDoubles(tensor.type().With(dtype), ToDoubles(tensor)).value();
    };
    for (Value& value : graph_.values) {
      convert(value.constant);
      if (value.constant.present()) value.type = value.constant.type();
    }
    for (const Port& input : graph_.inputs) {
      CaseTensor& tensor = editor_.data.at(input.name);
      convert(tensor.literal);
      if (tensor.type.dtype() == DType::kFloat32) tensor.type = tensor.type.With(dtype);
    }
    for (Port& input : graph_.inputs)
      input.declared->dtype = editor_.data.at(input.name).type.dtype();
    return true;
  }

  GraphEditor& editor_;
  Graph& graph_;
  Random& random_;
  const size_t old_nodes_;
  const size_t index_;
  const size_t input_;
  const ValueId operand_;
  const ValueId result_;
};

bool AddAnyFusedChain(GraphEditor& editor) {
  Random& random = editor.random();
  if (random.OneIn(8)) return AddQuantizedChain(editor);
  if (random.OneIn(2)) return AddChain(editor);
  if (random.OneIn(3)) return AddAttentionBlock(editor, /*is_exact=*/true);
  // Equal extents keep a block valid that confuses two axes.
  Dims dims(random.OneOf({1, 2, 2, 3, 3, 4}), random.Between(2, 4));
  if (random.OneIn(2)) random.Pick(dims) = random.OneOf({1, 1, 5, 17});
  return AddRowBlock(editor, editor.AddInput(SmallType(DType::kFloat32, dims), false),
                     /*is_exact=*/true);
}

}  // namespace

bool AddChainToMiss(GraphEditor& editor) {
  if (!AddAnyFusedChain(editor)) return false;
  // One broken condition shows only if all others hold. So the weights and the numbers are
  // constant, and no inner value is an output.
  editor.graph.outputs.clear();
  for (auto& [name, tensor] : editor.data)
    tensor.constant = name.starts_with('w') || tensor.literal.present();
  return true;
}

bool ChangeWiring(GraphEditor& editor) {
  constexpr int kAttempts = 12;
  for (int attempt = 0; attempt < kAttempts && !editor.graph.nodes.empty(); ++attempt) {
    GraphEditor trial = editor;
    if (!WiringChanger(trial).Change() || !trial.Analyze()) continue;
    editor = std::move(trial);
    return true;
  }
  return false;
}

}  // namespace temper
