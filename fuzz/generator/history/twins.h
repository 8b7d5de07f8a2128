#pragma once

#include "fuzz/generator/graph/graph_editor.h"

// Makes twins: nodes and graphs that differ in exactly one respect, so that a pass or a cache whose
// key lacks that respect confuses them. The respect is an attribute's value or presence, the order
// or presence of inputs, the number of outputs, the element type, one dimension, one element of a
// constant, a subgraph, the operator or the opset. Temper's resolver accepts each twin, but ONNX
// may not, so only a `doubtful` run or a workload may use one.
namespace temper {

enum class TwinRespect : uint8_t { kAny, kAttributes, kInputs, kOutputs, kWeightUse };

// Returns a graph whose last node has an attribute of a random kind, optional inputs, several
// outputs, or for kWeightUse a matrix or filter, which its twins read with other attributes. The
// graph is empty if no such node was found.
GraphEditor DrawNodeWith(TwinRespect respect, const OperatorCatalog& catalog, Random& random);

// Adds the twin of a node beside that node, and often copies of the nodes behind it too. Unless
// `respect` is kAny, the node is the graph's last.
bool AddTwin(GraphEditor& editor, const Registry& registry,
             TwinRespect respect = TwinRespect::kAny);

// Turns the graph into its twin.
bool ChangeIntoTwin(GraphEditor& editor, const Registry& registry,
                    TwinRespect respect = TwinRespect::kAny);

// Leaves out some optional outputs that nothing reads. GraphEditor cannot edit the result.
void OmitUnreadOutputs(Graph& graph, Random& random);

}  // namespace temper
