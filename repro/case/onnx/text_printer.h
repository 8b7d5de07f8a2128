#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "runtime/graph/graph.h"

// Prints a graph in ONNX's text syntax, for case files. libonnx's own printer rounds floats and
// drops tensor data.
namespace temper {

// The tensors whose numbers libonnx's parser cannot read back exactly: denormals, NaNs and 16-bit
// floats. The text has zeros in their place. The key is a constant's name, or for an attribute
// "<first output of the node>.<attribute>". Inside a subgraph, it begins with the key of the
// subgraph's attribute and a slash, as in "y.then_branch/w".
using ExactValues = std::map<std::string, Tensor, std::less<>>;

struct ModelText {
  std::string text;
  ExactValues exact;
};

// Parsing the text, and then setting each exact value through ExactSlots, gives back the same graph
// bit for bit.
ModelText PrintModelText(const Graph& graph);

// The constants and attributes that the keys of ExactValues can name. The graph must outlive this.
class ExactSlots {
 public:
  explicit ExactSlots(Graph& graph) { Add(graph, ""); }

  // Returns nothing if the graph has no such place.
  std::optional<TensorType> TypeOf(std::string_view key) const;
  // `value` must have the type that TypeOf returns for `key`.
  void Set(std::string_view key, const Tensor& value);

 private:
  void Add(Graph& graph, const std::string& scope);

  std::map<std::string, std::variant<Tensor*, Attribute*>, std::less<>> slots_;
};

// Returns the shortest decimal that reads back as the same value, always with a point or an
// exponent.
std::string ShortestDecimal(double value, DType dtype);

}  // namespace temper
