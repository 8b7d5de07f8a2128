#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "repro/case/case_tensor.h"
#include "runtime/graph/graph.h"

// The oracle for a trainer's loss, gradients and running statistics. It interprets a small model
// number by number, in double, and shares no kernel, pass or gradient rule with the runtime.
//
// It runs the model once exactly, and then a few times with noise in every operation that is far
// above the rounding of the model's types. The spread of those runs bounds the error of a right
// result, however badly the model is conditioned.
//
// A Dropout's mask is random, so the model must record it. For a Dropout whose result is `d`, it
// assigns the mask to an integer weight `d_masks`. A node that may run several times starts that
// weight at 1, and shifts each mask in from the right: 0b101 means "dropped, then kept".
namespace temper {

inline constexpr std::string_view kMaskRecordSuffix = "_masks";

// Exact elements, and how far from them those of a right result may be.
struct Estimate {
  std::vector<double> values;
  double error = 0;
};

struct PlainMask {
  std::string node;  // The name of the Dropout's result.
  int execution;     // Counts the runs of that node within the training step.
  double ratio;
  std::vector<bool> kept;
};

struct PlainInputs {
  TensorMap values;  // The inputs, and the weights that are to differ from the initializers.
  bool training = true;
  Tensor labels;           // If present, the loss is the cross-entropy of the first output.
  TensorMap mask_records;  // The weights after the training step.
  bool tf32 = false;       // Whether products of fp32 may keep only as many bits as fp16 has.
};

struct PlainOutcome {
  Estimate output;  // The first one.
  Estimate loss;
  ByName<Estimate> weights;    // Every initializer, after the model's assignments.
  ByName<Estimate> gradients;  // Of the loss, by every initializer. Empty unless training.
  // For each weight that only one Gather reads, and that on its first axis: the rows looked up.
  ByName<std::set<int64_t>> rows;
  std::vector<PlainMask> masks;
  // Unless null, no error can be bounded, and this is the reason to pass to CountSkip.
  const char* doubt = nullptr;
};

// The model's nodes must be in order, and must have run on these inputs. Fails with Unimplemented
// for a node that the interpreter does not know.
absl::StatusOr<PlainOutcome> RunPlainModel(const Graph& model, const PlainInputs& inputs);

// Describes the first element of `actual` that is too far from `expected`, or returns "".
std::string FindOutlier(const Estimate& expected, std::span<const double> actual);

}  // namespace temper
