#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/attribute.h"
#include "runtime/tensor/layout.h"
#include "runtime/tensor/tensor.h"

namespace temper {

// An index into Graph::values. Passes add values but never renumber them, so an id means the same
// value in a plan as in the graph that the plan came from.
using ValueId = int32_t;
// An optional input or output that is left out.
inline constexpr ValueId kNoValue = -1;

// One dimension of an input or output as a model declares it.
struct DeclaredDim {
  int64_t size = -1;   // Negative if it binds at run time.
  std::string symbol;  // Only a label: exporters give one name to dimensions that differ.

  bool operator==(const DeclaredDim&) const = default;
};

struct DeclaredType {
  static DeclaredType Exactly(const TensorType& type);
  // The sizes, if the rank and every dimension are fixed.
  std::optional<Dims> FixedDims() const;
  // The type in which an open first dimension is `batch`, and any other open one `other`.
  absl::StatusOr<TensorType> Bind(int64_t batch, int64_t other) const;
  // Whether `type` has this element type, rank and fixed sizes.
  bool Admits(const TensorType& type) const;
  // "float[N,3]", with "?" for an unnamed dimension and "[*]" for any rank.
  std::string ToString() const;
  bool operator==(const DeclaredType&) const = default;

  DType dtype = DType::kFloat32;
  std::optional<std::vector<DeclaredDim>> dims;
};

// What the passes did with a value. Tools use it to relate a plan to its model.
enum class Fate : uint8_t {
  kUnchanged,
  kReplaced,  // Equal to `successor`, which took over its uses.
  kFused,     // Exists only inside the step that yields `successor`.
};

struct Value {
  std::string name;
  std::optional<TensorType> type;  // Known once inferred.
  Tensor constant;                 // Present for weights and folded values.
  Layout layout = Layout::kPlain;
  bool on_gpu = false;
  Fate fate = Fate::kUnchanged;
  ValueId successor = kNoValue;
  // On the first output of a function that has been inlined: where the values of its body begin.
  ValueId expansion = kNoValue;
  // No launch needs its elements: a constant that was freed, since all its readers have copies, or
  // a stand-in for a value of which a kernel needs only the type.
  bool absorbed = false;
};

struct Activation {
  enum class Kind : uint8_t { kNone, kRelu, kClip, kTanh, kSigmoid, kGelu };

  Kind kind = Kind::kNone;
  double low = 0;  // The bounds of kClip.
  double high = 0;
};

// Work fused onto a node's only output: additions, then an activation.
struct Epilogue {
  bool empty() const { return addends == 0 && activation.kind == Activation::Kind::kNone; }

  int addends = 0;  // How many of the node's last inputs are added, with broadcasting.
  Activation activation;
};

struct Node {
  // The inputs that belong to the operator itself.
  size_t own_inputs() const { return inputs.size() - epilogue.addends - captures; }
  // kNoValue if the operator's input or output `index` is left out.
  ValueId input(size_t index) const { return index < own_inputs() ? inputs[index] : kNoValue; }
  ValueId output(size_t index) const { return index < outputs.size() ? outputs[index] : kNoValue; }

  std::string op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  std::string name;
  Epilogue epilogue;
  int captures = 0;  // How many of the last inputs are there for its subgraphs.
};

// An input or output of a graph.
struct Port {
  std::string name;
  ValueId value = kNoValue;
  std::optional<DeclaredType> declared;  // Inputs must have one, but for a subgraph's.
  size_t position = 0;  // Of an optional input: its index among the inputs of both kinds.
};

// What a model says beside its computation: its producer, properties, doc strings and the like.
// The loader makes it, and the writer puts it back.
struct Metadata;

struct Graph {
  ValueId AddValue(Value value);
  ValueId AddConstant(std::string value_name, Tensor tensor);
  // For messages: "node 'conv1' (Conv)". A node with no name goes by its first named output.
  std::string Describe(const Node& node) const;
  // Returns `status` with that text before its message, and with the node in its ErrorDetails.
  absl::Status ErrorAt(const Node& node, const absl::Status& status) const;
  std::string_view NameOf(const Node& node) const;
  // Empty for kNoValue.
  std::string_view NameOf(ValueId id) const {
    return id == kNoValue ? std::string_view() : values[id].name;
  }

  std::string name;
  int opset = 0;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // Inputs that have an initializer. Each names a constant, for which a run may give another value.
  std::vector<Port> optional_inputs;
  std::shared_ptr<const Metadata> metadata;  // May be null.
};

}  // namespace temper
