#pragma once

#include <any>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

#include "runtime/base/limits.h"
#include "runtime/graph/graph.h"

namespace temper {

class Registry;

// What is known of one input before it is computed.
struct Operand {
  bool present() const { return type != nullptr; }

  const TensorType* type = nullptr;
  const Tensor* constant = nullptr;  // Set if the elements are known too.
  Layout layout = Layout::kPlain;
  bool on_gpu = false;
};

// A node with the types of its inputs. Counts, element types and attribute kinds have already been
// checked against the operator's OpDef.
struct NodeContext {
  bool has_input(size_t index) const {
    return index < node.own_inputs() && inputs[index].present();
  }
  const TensorType& type(size_t index) const { return *inputs[index].type; }
  // Null if the input is absent or not constant.
  const Tensor* constant(size_t index) const {
    return has_input(index) ? inputs[index].constant : nullptr;
  }

  bool has_attribute(std::string_view name) const { return node.attributes.contains(name); }
  template <typename T>
  T Get(std::string_view name, const T& fallback = {}) const {
    const auto found = node.attributes.find(name);
    return found == node.attributes.end() ? fallback : std::get<T>(found->second);
  }
  int64_t Int(std::string_view name, int64_t fallback = 0) const { return Get(name, fallback); }
  float Float(std::string_view name, float fallback) const { return Get(name, fallback); }
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }

  const Node& node;
  int opset;
  std::vector<Operand> inputs;  // The epilogue's addends come last.
};

struct Resolved {
  // At least as many types as the node has outputs.
  std::vector<TensorType> outputs;
  // The operator's own parameters, free of opset differences, for its kernels.
  std::any params;
};

enum class Presence : uint8_t {
  kRequired,
  kOptional,
  kVariadic,   // One or more, of one element type.
  kAnyNumber,  // Each of which may be left out, or have its own type.
};

// How much of an input the outputs' types or values depend on.
enum class Role : uint8_t {
  kData,      // Its elements decide the outputs' values.
  kShape,     // Its elements decide the outputs' shapes, so resolving needs them.
  kTypeOnly,  // Its elements are never read.
};

struct InputSpec {
  std::string_view name;
  DTypeSet dtypes;  // Empty means the same as the first input.
  Presence presence = Presence::kRequired;
  Role role = Role::kData;
  int since = kMinOpset;
};

struct AttributeSpec {
  std::string_view name;
  AttributeKind kind;
  int since = kMinOpset;
  int until = kMaxOpset;
  Presence presence = Presence::kOptional;
};

// Runs the subgraph in one of a node's attributes.
using RunSubgraph = absl::FunctionRef<absl::StatusOr<std::vector<Tensor>>(
    std::string_view attribute, std::vector<Tensor> inputs)>;

// One operator, in all its opset versions.
struct OpDef {
  Role RoleOf(size_t input) const {
    return input < inputs.size() ? inputs[input].role : Role::kData;
  }
  bool is_composite() const { return control != nullptr || expand != nullptr; }

  std::string_view name;
  std::vector<InputSpec> inputs;
  std::vector<AttributeSpec> attributes;
  // Validates the node and gives its output types. Errors need not name the node.
  absl::StatusOr<Resolved> (*resolve)(const NodeContext&) = nullptr;
  int max_outputs = 1;
  int since = kMinOpset;
  // Whether this node's first output is always its first input.
  bool (*is_identity)(const Node&) = nullptr;

  // An operator with one of these two has neither `resolve` nor kernels. One with both is expanded
  // if its first input is constant.
  // Control flow: does the node's work, through its subgraphs. Every input is constant. An output
  // may share its elements with an input.
  absl::StatusOr<std::vector<Tensor>> (*control)(const NodeContext&, Allocator&,
                                                 RunSubgraph) = nullptr;
  // A function: gives the graph that takes the node's place, as `Inline` wants it.
  absl::StatusOr<Graph> (*expand)(const NodeContext&, const Registry&) = nullptr;

  // Checks the node's form, in the place of `attributes`.
  absl::Status (*validate)(const Node&, int opset) = nullptr;
};

// The operators that the layout pass inserts. Models cannot use those, or any other, of our domain.
inline constexpr std::string_view kReorderOp = "temper.Reorder";
inline constexpr std::string_view kUploadOp = "temper.Upload";
inline constexpr std::string_view kDownloadOp = "temper.Download";
inline bool IsInserted(std::string_view op) { return op.starts_with("temper."); }

// The operators of training. Any graph may use them, but they are not ONNX's.
inline bool IsForTraining(std::string_view op) { return op.starts_with("training."); }

}  // namespace temper
