#pragma once

#include <span>

#include "repro/run/graph_case_runner.h"

namespace temper {

// A run of a graph that has passed the other oracles.
struct PlainRun {
  const Graph& graph;
  SessionOptions options;
  const TensorMap& inputs;
  std::span<const Tensor> outputs;
};

// Writes the graph as an equivalent ONNX file, loads it, and repeats the run on a new session. The
// outputs must have the same bits. If the encoding changes the nodes, other nodes may be fused, so
// it is enough that the run passes the reference check and that the reference kernels give the same
// results for both graphs.
std::optional<Finding> CheckEncodedRun(const CaseEncoding& encoding, const PlainRun& plain,
                                       const GraphCaseEnvironment& environment);

}  // namespace temper
