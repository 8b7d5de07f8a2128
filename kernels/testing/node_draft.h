#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/testing/fill.h"
#include "kernels/testing/random.h"
#include "runtime/graph/attribute.h"

namespace temper {

// An input of a drafted node. The caller decides where in the graph it comes from.
struct DraftInput {
  enum class Kind : uint8_t {
    kAbsent,
    kSubject,
    kOperand,  // Any value of `type`.
    kWeight,   // Usually a constant.
    kLiteral,  // Exactly `literal`.
  };

  Kind kind = Kind::kAbsent;
  TensorType type;
  std::optional<FillRule> rule;  // Set if other values would be invalid.
  Tensor literal;
};

// The subgraphs of a drafted node. The caller draws what they compute and what they capture.
struct DraftBodies {
  std::vector<std::string> attributes;  // All of these have the same types.
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  int free_outputs = 0;             // How many of any type follow those.
  std::optional<size_t> passed_on;  // The input that is also the first output.
};

// A node in the making, around one given tensor: the subject.
struct NodeDraft {
  void AddSubject() { inputs.push_back({DraftInput::Kind::kSubject, subject}); }
  void AddOperand(Dims dims);
  void AddWeight(Dims dims, std::optional<FillRule> rule = std::nullopt);
  void AddLiteral(Tensor tensor);
  void AddAbsent() { inputs.emplace_back(); }

  void Set(const std::string& name, Attribute value) { attributes[name] = std::move(value); }
  // Mostly leaves the attribute out if `value` is its default.
  template <typename T>
  void SetOrDefault(const std::string& name, const T& value,
                    const std::type_identity_t<T>& fallback) {
    if (value != fallback || random.OneIn(4)) Set(name, value);
  }
  // Draws and sets a 0-or-1 attribute.
  bool Flag(const std::string& name, int one_in, bool fallback = false);
  // A list that became an input in opset `input_since`.
  void SetList(const std::string& name, const Dims& values, int input_since);
  // `axis` itself or, where the opset allows, the same axis counted from the end.
  int64_t Spell(int64_t axis, int rank);
  // A shape that broadcasts to `dims`.
  Dims Broadcastable(const Dims& dims);

  Random& random;
  int opset;
  TensorType subject;
  std::vector<DraftInput> inputs;
  Attributes attributes;
  int outputs = 1;
  DraftBodies bodies;
  // Above 1 for a large subject. A generator that limits a node's work multiplies its limit by it.
  int64_t scale = 1;
};

// A channel count, often next to a vector width, of at most `max` and at least 1.
int64_t DrawWidth(Random& random, int64_t max);

// Conveniences for sizes that a generator knows to be small.
TensorType SmallType(DType dtype, Dims dims);
Tensor SmallTensor(DType dtype, Dims dims, const std::vector<double>& values);
Tensor IndexTensor(const Dims& values, DType dtype = DType::kInt64);

}  // namespace temper
