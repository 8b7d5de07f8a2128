#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/testing/fill.h"
#include "kernels/testing/random.h"
#include "runtime/graph/attribute.h"

// What a generator's `draw` fills in to describe one node. Nothing here returns an error: a shape
// that is invalid or too large is a bug in the generator, and ends the process.
namespace temper {

// An input of a drafted node. The harness decides where in the graph it comes from.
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
  std::optional<FillRule> rule;  // Set if values from other rules would make the node invalid.
  Tensor literal;
};

// The subgraphs of a drafted control-flow node. The harness draws what they compute and capture.
struct DraftBodies {
  // The attributes that hold a subgraph. All get the same types.
  std::vector<std::string> attributes;
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  int free_outputs = 0;             // How many outputs of any type follow `outputs`.
  std::optional<size_t> passed_on;  // The input, if any, that must also be the first output.
};

// A node that is being drawn around one given tensor, the subject. The harness owns the draft, and
// lends it to one call of `draw` on one thread.
struct NodeDraft {
  // Each Add function appends the node's next input. This one appends the subject.
  void AddSubject() { inputs.push_back({DraftInput::Kind::kSubject, subject}); }
  // Appends any value of the graph that has the subject's element type and the shape `dims`.
  void AddOperand(Dims dims);
  // As AddOperand, but the value is usually a constant. It is filled by `rule`, if there is one.
  void AddWeight(Dims dims, std::optional<FillRule> rule = std::nullopt);
  // Appends an input with exactly these elements. A case writes them out, so keep them few.
  void AddLiteral(Tensor tensor);
  // Leaves an optional input out.
  void AddAbsent() { inputs.emplace_back(); }

  // Sets an attribute. An integer must be an int64_t, and a real number a float.
  void Set(const std::string& name, Attribute value) { attributes[name] = std::move(value); }
  // Sets an attribute, but usually leaves it out if `value` equals its default, `fallback`.
  template <typename T>
  void SetOrDefault(const std::string& name, const T& value,
                    const std::type_identity_t<T>& fallback) {
    if (value != fallback || random.OneIn(4)) Set(name, value);
  }
  // Draws, sets and returns an attribute that is 0 or 1. It differs from its default, `fallback`,
  // one time in `one_in`.
  bool Flag(const std::string& name, int one_in, bool fallback = false);
  // Gives the node a list of integers: as its next input from opset `input_since` on, and as the
  // attribute `name` before.
  void SetList(const std::string& name, const Dims& values, int input_since);
  // Returns `axis`, or from opset 11 on sometimes the same axis as a negative number.
  int64_t Spell(int64_t axis, int rank);
  // Returns a random shape that broadcasts to `dims`.
  Dims Broadcastable(const Dims& dims);
  // Appends the subject, and sets the attribute "axis" to a random one of its axes, as SetOrDefault
  // does. Returns the size of that axis. The subject must not be a scalar.
  int64_t AddSubjectWithAxis(int64_t default_axis);
  // Returns an axis of the subject, which must not be a scalar. It favors the channel axis, since
  // that is where layouts make a difference.
  int DrawAxis();

  Random& random;
  int opset;
  TensorType subject;
  std::vector<DraftInput> inputs;
  Attributes attributes;
  int outputs = 1;
  DraftBodies bodies;
  // This is above 1 for a large subject. A generator that limits a node's work multiplies its limit
  // by `scale`.
  int64_t scale = 1;
};

// Returns a channel count from 1 to `max`, often next to a multiple of a vector's width. Returns 1
// if `max` is less.
int64_t DrawWidth(Random& random, int64_t max);

// Returns `count` different indices below `extent`, in a random order. `count` is at most `extent`.
Dims DistinctIndices(Random& random, int64_t extent, int64_t count);

// These make a type, a tensor and a list of integers, for sizes that a generator knows to be small.
// `values` has one entry for each element, and is converted to `dtype`.
TensorType SmallType(DType dtype, Dims dims);
Tensor SmallTensor(DType dtype, Dims dims, const std::vector<double>& values);
Tensor IndexTensor(const Dims& values, DType dtype = DType::kInt64);

}  // namespace temper
