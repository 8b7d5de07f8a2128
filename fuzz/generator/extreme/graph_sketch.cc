#include "fuzz/generator/extreme/graph_sketch.h"

#include <algorithm>
#include <utility>

namespace temper {

std::string GraphSketch::AddInput(const TensorType& type, Tensor literal) {
  std::string name = NewName();
  builder_.AddInput(name, DeclaredType::Exactly(type));
  data_[name] = {type, {FillRule::kUniform, random_.Between(0, 999)}, std::move(literal)};
  return name;
}

std::string GraphSketch::AddConstant(Tensor tensor) {
  std::string name = NewName();
  builder_.AddConstant(name, std::move(tensor));
  return name;
}

std::string GraphSketch::AddNode(std::string op, const std::vector<std::string>& inputs,
                                 Attributes attributes) {
  std::string name = NewName();
  builder_.AddNode(std::move(op), inputs, {name}, std::move(attributes));
  return name;
}

std::vector<std::string> GraphSketch::AddNodeWithOutputs(std::string op, const std::string& input,
                                                         int64_t count) {
  std::vector<std::string> names(count);
  std::ranges::generate(names, [&] { return NewName(); });
  builder_.AddNode(std::move(op), {input}, names);
  return names;
}

void GraphSketch::AddOutput(const std::string& name, const TensorType& type) {
  builder_.AddOutput(name, DeclaredType::Exactly(type));
}

void GraphSketch::AddWeightedOutput(const std::string& name, const TensorType& type) {
  const bool weighs = differentiated_ && IsFloat(type.dtype());
  AddOutput(weighs ? AddNode("Mul", {name, AddInput(type)}) : name, type);
}

}  // namespace temper
