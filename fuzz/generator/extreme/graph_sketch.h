#pragma once

#include <string>
#include <vector>

#include "kernels/testing/random.h"
#include "repro/case/case.h"
#include "runtime/graph/builder.h"

namespace temper {

// Builds a case's graph from names, in time that is linear in its size. Unlike GraphEditor it has
// no limits and infers nothing, so the caller must know that each node is valid. The names are
// short, so that thousands of nodes fit a fuzzer's input.
class GraphSketch {
 public:
  // In this opset, Split needs no sizes and ReduceMax takes its axes as an attribute.
  static constexpr int kOpset = 17;

  GraphSketch(Random& random, bool differentiated)
      : random_(random), differentiated_(differentiated) {}

  Random& random() const { return random_; }
  bool differentiated() const { return differentiated_; }

  // Returns a name that no graph or subgraph of this sketch has yet.
  std::string NewName() { return absl::StrCat("v", names_++); }

  // Each of these adds a value and returns its name. An input without a literal is uniform.
  std::string AddInput(const TensorType& type, Tensor literal = {});
  std::string AddConstant(Tensor tensor);
  std::string AddNode(std::string op, const std::vector<std::string>& inputs,
                      Attributes attributes = {});
  // Adds a node with `count` outputs, and returns their names.
  std::vector<std::string> AddNodeWithOutputs(std::string op, const std::string& input,
                                              int64_t count);
  void AddOutput(const std::string& name, const TensorType& type);
  // As AddOutput, but a differentiated graph first multiplies floats by random factors, since the
  // gradient of a plain sum hides most mistakes.
  void AddWeightedOutput(const std::string& name, const TensorType& type);

  CaseGraph Finish() { return {builder_.Build(), std::move(data_), differentiated_}; }

 private:
  Random& random_;
  const bool differentiated_;
  GraphBuilder builder_{kOpset, "g"};
  ByName<CaseTensor> data_;
  int names_ = 0;
};

}  // namespace temper
