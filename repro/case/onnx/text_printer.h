#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "runtime/graph/graph.h"

// libonnx's printer rounds floats and drops tensor data, so we print ONNX's text syntax ourselves.
namespace temper {

// Numbers that libonnx's parser cannot read back exactly (denormals, NaNs, halves), by the
// constant's name or by "<first output of the node>.<attribute>". Zeros stand in the text for them.
// Within a subgraph, the key of its attribute and a slash come first.
using ExactValues = std::map<std::string, Tensor, std::less<>>;

struct ModelText {
  std::string text;
  ExactValues exact;
};

// ParseModelText and ExactSlots give back the same graph, bit for bit.
ModelText PrintModelText(const Graph& graph);

// The places in a graph that the keys of ExactValues can name. It points into the graph.
class ExactSlots {
 public:
  explicit ExactSlots(Graph& graph) { Add(graph, ""); }

  std::optional<TensorType> TypeOf(std::string_view key) const;
  // `value` has the type that `TypeOf` gave.
  void Set(std::string_view key, const Tensor& value);

 private:
  void Add(Graph& graph, const std::string& scope);

  std::map<std::string, std::variant<Tensor*, Attribute*>, std::less<>> slots_;
};

// The shortest decimal that reads back as the same value, always with a point or an exponent.
std::string ShortestDecimal(double value, DType dtype);

}  // namespace temper
